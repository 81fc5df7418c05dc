"""One command or program from start to end: waiting on it, relaying its output, naming what stopped it."""

import os
import select
import signal
import threading
from collections.abc import Sequence

from . import cgroup, output, processes, tags
from .channel import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

QUIET_MILLISECONDS = 10
"""A job that ends this soon wakes the runner once, and its output and result share one write."""

running: dict[int, "Job"] = {}
activity = threading.Event()
"""Set at the start of each job, for the watchdog."""
unreported_causes: set[str] = set()
"""Limits that stopped a background process, for the next result."""

_reported = {"out_of_memory": 0, "process_limit": 0}


class Stopped(Exception):
    """The worker cancelled the job, or the watchdog found it past a limit."""


class Job:
    """Leaving its `with` block by `Stopped` kills what it started, and is otherwise an ordinary end."""

    def __init__(self, request: "Json", stream: Stream, *, shell: bool = False) -> None:
        self.tag = tags.new(shell=shell)
        self.ending: Json = {}
        self.spared: tuple[int, ...] = ()
        """A shell or interpreter that carries the job's tag and outlives it."""
        self._stream = stream
        self._outputs = [output.Output(stream, number, request["tail_bytes"]) for number in (0, 1)]
        self._pipes: dict[int, output.Output] = {}
        self._counts = dict(_reported)
        self._stop_fd = os.eventfd(0)
        self._ending = threading.Lock()

    def __enter__(self) -> "Job":
        running[self.tag] = self
        self._stream.on_cancel(self.stop)
        if not activity.is_set():
            activity.set()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        if kind:
            self.kill()
        self._stream.on_cancel(None)
        with self._ending:
            del running[self.tag]
            os.close(self._stop_fd)
        self.release()
        for each in self._outputs:
            each.finish()
        self._name_causes()
        return kind is Stopped

    def stop(self, cause: str | None = None) -> None:
        with self._ending:
            if self.tag in running:
                if cause:
                    self.ending["cause"] = cause
                os.eventfd_write(self._stop_fd, 1)

    def kill(self) -> None:
        tags.kill(self.tag.__eq__, self.spared)

    def relay(self, stdout_fd: int, stderr_fd: int) -> None:
        """Take over two non-blocking pipes."""
        self._pipes = dict(zip((stdout_fd, stderr_fd), self._outputs, strict=True))

    def release(self) -> bool:
        """Send what the pipes hold and let go of them. True if nothing can write to them any more."""
        closed = True
        while self._pipes:
            fd, each = self._pipes.popitem()
            if each.empty(fd):
                os.close(fd)
            else:
                output.abandon(fd)
                closed = False
        return closed

    def make_room(self) -> None:
        """Send what the pipes hold."""
        for fd, each in self._pipes.items():
            each.empty(fd)

    def hand_back(self) -> None:
        """Send what the pipes hold, and discard what follows until their owner reclaims them."""
        self.make_room()
        while self._pipes:
            output.abandon(self._pipes.popitem()[0], for_now=True)

    def wait(self, *fds: int) -> int:
        """Relay output until one of `fds` is readable, and return the first that is."""
        poller = select.poll()
        for fd in (*fds, self._stop_fd):
            poller.register(fd, select.POLLIN)
        ready = dict(poller.poll(QUIET_MILLISECONDS))
        if not ready:
            for fd in self._pipes:
                poller.register(fd, select.POLLIN)
        while True:
            if self._stop_fd in ready:
                raise Stopped
            for fd in fds:
                if fd in ready:
                    return fd
            for fd in ready:
                if self._pipes[fd].pump(fd) is False:
                    poller.unregister(fd)
            self._stream.flush()
            ready = dict(poller.poll())

    def run(self, argv: Sequence[str], stdin: str = "") -> int:
        """Run a new process to its end."""
        child_fds, pipes = standard_fds()
        self.relay(*pipes)
        try:
            fill(child_fds[0], stdin)
            process = processes.spawn(argv, child_fds, self.tag)
        finally:
            processes.close(*child_fds)
        try:
            return self.follow(process)
        finally:
            process.kill()
            process.close()

    def follow(self, process: processes.Process) -> int:
        self.wait(process.exit_fd)
        self.release()
        self.ending["exit_code"] = process.wait()
        return process.wait()

    def _name_causes(self) -> None:
        """Exit codes alone mislead: anyone may send SIGKILL, and a pipeline hides its first command's."""
        exit_code = self.ending.get("exit_code")
        for cause, counter, fits in (
            ("out_of_memory", cgroup.memory_kills, exit_code == 128 + signal.SIGKILL),
            ("process_limit", cgroup.refused_forks, bool(exit_code)),
        ):
            count = counter.read()
            if fits and count > self._counts[cause]:
                self.ending.setdefault("cause", cause)
            elif count > _reported[cause]:
                unreported_causes.add(cause)
            _reported[cause] = count
        if exit_code == 128 + signal.SIGXFSZ:
            self.ending.setdefault("cause", "file_too_large")
        if unreported_causes:
            self.ending["other_causes"] = sorted(unreported_causes - {self.ending.get("cause")})
            unreported_causes.clear()


def standard_fds() -> tuple[list[int], list[int]]:
    """A child's stdin, stdout and stderr, and the other ends of the last two. Stdin is a file in memory."""
    stdout, stderr = os.pipe(), os.pipe()
    for pipe in (stdout, stderr):
        os.set_blocking(pipe[0], False)
    return [os.memfd_create("stdin"), stdout[1], stderr[1]], [stdout[0], stderr[0]]


def fill(stdin_fd: int, text: str) -> None:
    if text:
        os.pwrite(stdin_fd, encode(text), 0)


def encode(text: str) -> bytes:
    return text.encode(errors="replace")
