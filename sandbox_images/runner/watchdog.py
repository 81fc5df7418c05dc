"""Stops the job that is about to exhaust the sandbox's processes or disk. It sleeps while nothing runs."""

import contextlib
import os
import time
from collections import Counter

from . import cgroup, commands, jobs, python, tags
from .disk import Disk

BUSY_SECONDS = 0.1
BACKGROUND_SECONDS = 0.5
BUSY_TICKS = 20
"""How long the quick pace outlasts a job, since a fork bomb returns at once."""
PROCESS_SHARE = 0.9


def watch(max_processes: int, disk: Disk) -> None:
    quiet_ticks = 0
    while True:
        quiet_ticks = 0 if jobs.activity.is_set() or jobs.running else quiet_ticks + 1
        jobs.activity.clear()
        with contextlib.suppress(OSError):
            _check(max_processes, disk)
        if quiet_ticks < BUSY_TICKS:
            time.sleep(BUSY_SECONDS)
        elif tags.by_pid().keys() - _shell():
            python.retire_idle()
            jobs.activity.wait(BACKGROUND_SECONDS)
        else:
            jobs.activity.wait(python.IDLE_SECONDS if python.retire_idle() else None)


def _check(max_processes: int, disk: Disk) -> None:
    if cgroup.tasks.read() >= PROCESS_SHARE * max_processes:
        for tag, _ in _tasks_by_tag().most_common(1):
            _stop(tag, "process_limit")
    if passed := disk.overrun():
        cause, writer = passed
        for tag in [writer] if writer else list(jobs.running):
            _stop(tag, cause)


def _tasks_by_tag() -> Counter[int]:
    tasks: Counter[int] = Counter()
    for pid, tag in tags.by_pid().items():
        with contextlib.suppress(OSError):
            tasks[tag] += os.stat(f"/proc/{pid}/task").st_nlink - 2
    return tasks


def _stop(tag: int, cause: str) -> None:
    if job := jobs.running.get(tag):
        job.stop(cause)
    else:
        jobs.unreported_causes.add(cause)
        tags.kill(tag.__eq__, _shell())


def _shell() -> set[int]:
    """The shell keeps the tag of its last command."""
    return {commands.shell.process.pid} if commands.shell else set()
