"""The persistent shell: an interactive bash on a pipe, since any other kind dies when a command is aborted.

Each command is sourced from a file with its output on FIFOs. A second line has the shell report the
status, and so runs even if an error or an interrupt drops the first.
"""

import contextlib
import os
import re
import signal
import time

from . import processes, tags
from .jobs import Job, Stopped, encode

ARGV = ("bash", "--norc", "--noprofile", "--noediting", "+H", "+m", "+o", "history", "-i")
SETUP = os.path.join(os.path.dirname(__file__), "shell.bash")
ABORT_ATTEMPTS = 8
ABORT_PAUSE_SECONDS = 0.1
GUARDS_VARIABLES = re.compile(r"\$\{\w+:?\?|\bset +-[a-z]*u|\bnounset\b")
FIFO_FLAGS = os.O_NONBLOCK | os.O_NOFOLLOW


class Shell:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.used = False
        self._folder = f"{processes.PRIVATE}/shell-{tags.new()}"
        self._unread = b""
        os.makedirs(self._folder)
        os.mkfifo(f"{self._folder}/reports")
        self._reports_fd = os.open(f"{self._folder}/reports", os.O_RDWR | FIFO_FLAGS)
        input_fd, self._input_fd = os.pipe()
        null_fd = os.open(os.devnull, os.O_WRONLY)
        try:
            self.process = processes.spawn(ARGV, [input_fd, null_fd, null_fd])
        finally:
            processes.close(input_fd, null_fd)
        os.set_blocking(self._input_fd, False)
        quoted = directory.replace("'", "'\\''")
        self._send(f". {SETUP} {self._folder}/reports '{quoted}'\n")

    def is_usable(self) -> bool:
        return os.access(f"{self._folder}/reports", os.W_OK) and not self.process.ended()

    def run(self, job: Job, code: str, stdin: str) -> None:
        folder = self._folder
        self.used = True
        job.spared = (self.process.pid,)
        processes.write_file(f"{folder}/command", encode(_as_one_unit(code)))
        if stdin:
            processes.write_file(f"{folder}/stdin", encode(stdin))
        job.relay(_open_fifo(f"{folder}/stdout"), _open_fifo(f"{folder}/stderr"))
        tags.assign(self.process.pid, job.tag)
        source = f"{folder}/stdin" if stdin else os.devnull
        self._send(
            f"\\builtin . {folder}/command <{source} >|{folder}/stdout 2>|{folder}/stderr\n{_report(job.tag)}"
        )
        try:
            job.ending["exit_code"] = self._follow(job)
        except Stopped:
            self._abort(job)
        finally:
            # Approvers are shown this, so it comes from the kernel and not from $PWD.
            with contextlib.suppress(OSError):
                self.directory = os.readlink(b"/proc/%d/cwd" % self.process.pid).decode(errors="replace")
            # FIFOs that a background process still holds must not carry the next command's output.
            spent = [] if job.release() else ["stdout", "stderr"]
            for name in [*spent, "stdin"] if stdin else spent:
                with contextlib.suppress(OSError):
                    os.unlink(f"{folder}/{name}")

    def close(self) -> None:
        self.process.kill()
        self.process.close()
        processes.close(self._input_fd, self._reports_fd)
        with contextlib.suppress(OSError):
            for name in os.listdir(self._folder):
                os.unlink(f"{self._folder}/{name}")
            os.rmdir(self._folder)

    def _follow(self, job: Job) -> int:
        while job.wait(self._reports_fd, self.process.exit_fd) == self._reports_fd:
            if (status := self._read_report(job.tag)) is not None:
                return status
        return self.process.wait()

    def _abort(self, job: Job) -> None:
        """SIGINT alone lets the rest of a line run; so does the other signal, whose trap raises SIGINT."""
        pid = self.process.pid
        with contextlib.suppress(OSError):
            os.unlink(f"{self._folder}/command")  # In case the shell has yet to start on it.
        for _ in range(ABORT_ATTEMPTS):
            if self.process.ended():
                break
            tags.send(pid, signal.SIGSTOP, signal.SIGINT, signal.SIGRTMAX)
            job.kill()
            tags.send(pid, signal.SIGCONT)
            if self._answers():
                return
        self.process.kill()
        job.kill()
        self.process.ended(within_seconds=1)

    def _answers(self) -> bool:
        """Asks twice, because the interrupt may swallow a line."""
        number, deadline = tags.new(), time.monotonic() + ABORT_PAUSE_SECONDS
        self._send(_report(0) + _report(number))
        while processes.readable(self._reports_fd, max(0, deadline - time.monotonic())):
            if self._read_report(number) is not None:
                return True
        return False

    def _read_report(self, number: int) -> int | None:
        *reports, unread = (self._unread + os.read(self._reports_fd, 1 << 16)).split(b"\0")
        self._unread = unread[-(1 << 16) :]
        for report in reports:
            tag, _, status = report.partition(b" ")
            if tag == b"%d" % number and status.isdigit():
                return int(status) % 256
        return None

    def _send(self, lines: str) -> None:
        with contextlib.suppress(BrokenPipeError, BlockingIOError):
            os.write(self._input_fd, lines.encode())


def _as_one_unit(code: str) -> str:
    """An unset variable ends a script, but only a line of an interactive shell's. Braces make it one line."""
    return f"{{ {code}\n\n\\builtin return; }}" if GUARDS_VARIABLES.search(code) else code


def _report(number: int) -> str:
    return f"\\__toolbelt_report {number} && \\builtin :\n"


def _open_fifo(path: str) -> int:
    try:
        return os.open(path, os.O_RDONLY | FIFO_FLAGS)
    except FileNotFoundError:
        os.mkfifo(path)
        return os.open(path, os.O_RDONLY | FIFO_FLAGS)
