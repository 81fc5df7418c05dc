"""Starts processes, and reaps every one that ends in the sandbox. Nothing else in the runner may wait."""

import contextlib
import fcntl
import os
import select
import signal
import threading
from collections.abc import Sequence

from . import WORKSPACE, server, tags
from .channel import Failure

PACKAGES = f"{WORKSPACE}/.toolbelt"
PRIVATE = "/run/toolbelt"
SCRATCH = "/tmp/.toolbelt"
NICENESS = 15
"""Leaves the runner enough of the sandbox's CPU to deal with hundreds of busy processes."""

environment: dict[str, str] = {}
"""What user code starts with."""

_lock = threading.RLock()
_watched: dict[int, "Process"] = {}
_has_children = threading.Event()


class Process:
    """Poll `exit_fd` to learn of its end. Whoever reaps it writes its exit code there, as one byte."""

    def __init__(self) -> None:
        self.pid = 0
        self.exit_fd, self.report_fd = os.pipe()
        self._exit_code: int | None = None

    def watch(self, pid: int) -> None:
        with _lock:
            self.pid = pid
            _watched[pid] = self

    def ended(self, within_seconds: float = 0) -> bool:
        return self._exit_code is not None or readable(self.exit_fd, within_seconds)

    def wait(self) -> int:
        """The exit code as a shell would give it."""
        if self._exit_code is None:
            self._exit_code = os.read(self.exit_fd, 1)[0]
        return self._exit_code

    def kill(self) -> None:
        if self.pid and not self.ended():
            tags.send(self.pid, signal.SIGKILL)

    def close(self) -> None:
        with _lock:
            if _watched.get(self.pid) is self:
                del _watched[self.pid]
        close(self.exit_fd, self.report_fd)


def readable(fd: int, within_seconds: float = 0) -> bool:
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    return bool(poller.poll(within_seconds * 1000))


def close(*fds: int) -> None:
    for fd in fds:
        os.close(fd)


def write_file(path: str, content: bytes) -> None:
    """Makes the folder again if user code has removed it."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        fd = os.open(path, flags, 0o644)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        fd = os.open(path, flags, 0o644)
    try:
        while content:
            content = content[os.write(fd, content) :]
    finally:
        os.close(fd)


def spawn(argv: Sequence[str], fds: Sequence[int], tag: int = tags.RESIDENT) -> Process:
    """Start `argv` in /workspace and in a session of its own, with `fds` as its descriptors 0, 1, 2..."""
    process = Process()
    clear_of_targets = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(fds)) for fd in fds]
    actions = [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(clear_of_targets)]
    defaults = (signal.SIGPIPE, signal.SIGXFSZ)
    with _lock:
        _bequeath(tag, b"1000")
        try:
            pid = os.posix_spawnp(
                argv[0], list(argv), environment, file_actions=actions, setsid=True, setsigdef=defaults
            )
        except OSError as error:
            process.close()
            code = "process_limit" if isinstance(error, BlockingIOError) else "sandbox_error"
            raise Failure(code, f"The sandbox could not start {argv[0]}: {error.strerror}") from None
        finally:
            _bequeath(tags.RESIDENT, b"0")
            close(*clear_of_targets)
        process.watch(pid)
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, pid, NICENESS)
    _has_children.set()
    return process


def _bequeath(tag: int, oom_score: bytes) -> None:
    """Inheritance is the one way to mark a child before it can fork."""
    tags.assign(0, tag)
    with contextlib.suppress(OSError):
        os.write(server.oom_score_fd, oom_score)


def _reap() -> None:
    while _has_children.wait():
        _has_children.clear()
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                code = os.waitstatus_to_exitcode(status)
                with _lock:
                    if process := _watched.pop(pid, None):
                        os.write(process.report_fd, bytes([code if code >= 0 else 128 - code]))


threading.Thread(target=_reap, daemon=True).start()
