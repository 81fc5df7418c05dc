"""Interpreters that are started before there is a program for them."""

import _socket
import contextlib
import os
import signal
import threading
from collections.abc import Callable

from . import jobs, processes, tags
from .channel import Failure
from .jobs import Job

ATTEMPTS = 3


class Interpreter:
    """A process that waits for orders on descriptor 3: lines of `<mode> <source file> <figure folder>`."""

    def __init__(self, start: Callable[[list[int]], processes.Process]) -> None:
        child_fds, self.pipes = jobs.standard_fds()
        self.control_fd, child_control_fd = (end.detach() for end in _socket.socketpair())
        self.stdin_fd = child_fds[0]
        self._ordered = False
        try:
            self.process = start([*child_fds, child_control_fd])
        except BaseException:
            processes.close(self.stdin_fd, self.control_fd, *self.pipes)
            raise
        finally:
            processes.close(*child_fds[1:], child_control_fd)

    def order(self, job: Job, line: str, stdin: str) -> None:
        tags.assign(self.process.pid, job.tag)
        tags.send(self.process.pid, signal.SIGCONT)
        jobs.fill(self.stdin_fd, stdin)
        with contextlib.suppress(ConnectionError):
            self._ordered = bool(os.write(self.control_fd, f"{line}\n".encode()))

    def read_its_order(self) -> bool:
        """Asked once it has ended. A socket that is closed with data unread resets its peer."""
        try:
            if processes.readable(self.control_fd):
                os.read(self.control_fd, 1)
        except ConnectionResetError:
            return False
        return self._ordered

    def give_pipes(self, job: Job) -> None:
        job.relay(*self.pipes)
        self.pipes = []

    def close(self) -> None:
        self.process.kill()
        self.process.close()
        processes.close(self.stdin_fd, self.control_fd, *self.pipes)


class Supply:
    """Keeps one interpreter waiting. Each says that it is ready by sending its process id."""

    def __init__(self, start: Callable[[list[int]], processes.Process]) -> None:
        self._start = start
        self._waiting: Interpreter | None = None
        self._lock = threading.Lock()
        self._closed = False

    def refill(self) -> None:
        with self._lock, contextlib.suppress(Failure, OSError):
            if not (self._waiting or self._closed):
                self._waiting = Interpreter(self._start)

    def wait_until_ready(self, within_seconds: float) -> None:
        self.refill()
        if self._waiting:
            processes.readable(self._waiting.control_fd, within_seconds)

    def take(self, job: Job) -> Interpreter:
        for _ in range(ATTEMPTS):
            with self._lock:
                interpreter, self._waiting = self._waiting or Interpreter(self._start), None
            try:
                job.wait(interpreter.control_fd)
            except jobs.Stopped:
                interpreter.close()
                raise
            greeting = os.read(interpreter.control_fd, 32)
            if greeting.isdigit():
                interpreter.process.watch(int(greeting))
                if not processes.readable(interpreter.control_fd):
                    return interpreter
            interpreter.close()
        raise Failure("sandbox_error", "The interpreter did not start. Run it from bash to see why")

    def run(self, job: Job, order: str, stdin: str) -> None:
        """An interpreter that was killed while it waited has run nothing, so the next one takes its place."""
        for _ in range(ATTEMPTS):
            job.ending.pop("exit_code", None)
            with contextlib.closing(self.take(job)) as interpreter:
                interpreter.give_pipes(job)
                interpreter.order(job, order, stdin)
                self.refill()
                if not job.follow(interpreter.process) or interpreter.read_its_order():
                    return

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._waiting:
                self._waiting.close()
                self._waiting = None
