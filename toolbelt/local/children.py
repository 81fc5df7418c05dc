"""The processes that `toolbelt up` keeps running."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from toolbelt.errors import SetupError

PR_SET_PDEATHSIG = 1
MAX_RESTARTS_A_MINUTE = 3


class Child:
    """Runs in its own session, so Ctrl-C reaches only the parent, which stops its children in order."""

    def __init__(self, name: str, command: Sequence[str], variables: Mapping[str, str] = {}) -> None:
        self.name = name
        self._command = command
        self._environment = {**os.environ, **variables}
        self._restarts: list[float] = []

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        """Waits for the child's own orderly end. Another Ctrl-C cuts that short."""
        try:
            with suppress(KeyboardInterrupt):
                self.process.terminate()
                self.process.wait()
        finally:
            self.process.kill()
            self.process.wait()

    @property
    def ending(self) -> str | None:
        """How the process ended, if it has."""
        code = self.process.poll()
        if code is None:
            return None
        return (
            f"{self.name} was killed by signal {-code}"
            if code < 0
            else f"{self.name} exited with code {code}"
        )

    def restart(self) -> None:
        now = time.monotonic()
        self._restarts = [moment for moment in self._restarts if now - moment < 60] + [now]
        if len(self._restarts) > MAX_RESTARTS_A_MINUTE:
            raise SetupError(f"{self.ending}, and keeps failing. Its log is above.")
        self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=_end_with_parent(),
        )


def _end_with_parent() -> Callable[[], object] | None:
    """Without this, `kill -9` of the parent would leave the port and the Redis socket taken."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM))


def wait_until(
    ready: Callable[[], bool], children: Sequence[Child], failure: str, seconds: float = 120
) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        for child in children:
            if child.ending:
                raise SetupError(f"{child.ending} while starting. Its log is above.")
        if time.monotonic() > deadline:
            raise SetupError(f"{failure} after {seconds:.0f} seconds. `toolbelt doctor` may say why.")
        time.sleep(0.05)


def restart_ended(children: Sequence[Child], report: Callable[[str], None]) -> None:
    for child in children:
        if ending := child.ending:
            child.restart()
            report(f"{ending}; restarted it.")
