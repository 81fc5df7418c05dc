"""The runner's side of a stateful interpreter."""

import json
import os
import signal
import threading

from . import output, processes, tags
from .ahead import Interpreter, Supply
from .jobs import Job, Stopped

INTERRUPT_ATTEMPTS = 3
INTERRUPT_PAUSE_SECONDS = 0.3
MAX_ANSWER_BYTES = 1 << 20


class Session:
    def __init__(self, interrupt_signal: int) -> None:
        self._interrupt_signal = interrupt_signal
        self._interpreter: Interpreter | None = None
        self._turn = threading.Lock()

    def run(self, job: Job, supply: Supply, order: str, stdin: str) -> None:
        with self._turn:
            interpreter = self._ready(job, supply)
            job.spared = (interpreter.process.pid,)
            job.relay(*interpreter.pipes)
            try:
                os.ftruncate(interpreter.stdin_fd, 0)
                os.lseek(interpreter.stdin_fd, 0, os.SEEK_SET)
                interpreter.order(job, order, stdin)
                alive = self._follow(job, interpreter)
            except Stopped:
                alive = self._interrupt(job, interpreter)
            finally:
                job.hand_back()
            if not alive:
                interpreter.process.kill()
                interpreter.process.ended(within_seconds=1)
                job.ending["lost"] = "interpreter"

    def _ready(self, job: Job, supply: Supply) -> Interpreter:
        for fd in self._interpreter.pipes if self._interpreter else ():
            output.reclaim(fd)
        if self._interpreter and self._interpreter.process.ended():
            self._interpreter.close()
            self._interpreter = None
            job.ending["lost"] = "interpreter"
        if self._interpreter is None:
            self._interpreter = supply.take(job)
            supply.refill()
        return self._interpreter

    def _follow(self, job: Job, interpreter: Interpreter) -> bool:
        """False if the interpreter ended instead of answering."""
        line, control_fd, process = b"", interpreter.control_fd, interpreter.process
        while not line.endswith(b"\n") and len(line) < MAX_ANSWER_BYTES:
            if job.wait(control_fd, process.exit_fd) != control_fd or not (data := _read(control_fd)):
                job.wait(process.exit_fd)
                job.ending["exit_code"] = process.wait()
                return False
            line += data
        exit_code, value = json.loads(line)
        job.ending.update(exit_code=exit_code, value=value and value.encode(errors="replace").decode())
        return True

    def _interrupt(self, job: Job, interpreter: Interpreter) -> bool:
        """False if the cell would not stop. The pause keeps it from going on when its children die."""
        pid = interpreter.process.pid
        for _ in range(INTERRUPT_ATTEMPTS):
            tags.send(pid, signal.SIGSTOP, self._interrupt_signal)
            job.kill()
            tags.send(pid, signal.SIGCONT)
            job.make_room()
            if _answers(interpreter.control_fd):
                return True
        job.spared = ()
        job.kill()
        return False


def _answers(control_fd: int) -> bool:
    while processes.readable(control_fd, INTERRUPT_PAUSE_SECONDS) and (data := _read(control_fd)):
        if data.endswith(b"\n"):
            return True
    return False


def _read(fd: int) -> bytes:
    try:
        return os.read(fd, 1 << 16)
    except ConnectionError:
        return b""
