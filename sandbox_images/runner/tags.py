"""Finds the processes that a job started.

A job's tag is the soft value of RLIMIT_LOCKS, which the kernel no longer uses. Unlike a process group or
a variable, it is inherited through `setsid`, `env -i` and double forks.
"""

import contextlib
import itertools
import os
import resource
import signal
from collections.abc import Callable, Container

RLIMIT_LOCKS = 10
RESIDENT = 0
"""The tag of the runner and of the processes that it starts ahead."""

_numbers = itertools.count(1)


def new(*, shell: bool = False) -> int:
    return 2 * next(_numbers) + shell


def is_shell(tag: int) -> bool:
    return tag % 2 == 1


def assign(pid: int, tag: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        resource.prlimit(pid, RLIMIT_LOCKS, (tag, resource.RLIM_INFINITY))


def by_pid() -> dict[int, int]:
    """Every process that belongs to a job, running or finished, with its tag."""
    found = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if tag := resource.prlimit(int(name), RLIMIT_LOCKS)[0]:
                    found[int(name)] = tag
    return found


def send(pid: int, *signal_numbers: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        for number in signal_numbers:
            os.kill(pid, number)


def kill(matches: Callable[[int], bool], spare: Container[int] = ()) -> None:
    """All are stopped before any is killed, or a fork bomb would refill each place that came free."""
    stopped: set[int] = set()
    while found := {pid for pid, tag in by_pid().items() if matches(tag) and pid not in spare} - stopped:
        for pid in found:
            send(pid, signal.SIGSTOP)
        stopped |= found
    for pid in stopped:
        send(pid, signal.SIGKILL)
