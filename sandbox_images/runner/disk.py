"""Notices a workspace growing past its allowance, or towards the end of its engine's disk.

Volumes have no quota. Free space is cheap to read, so the workspace is measured only once the disk has
lost enough for a limit to have been passed.
"""

import contextlib
import os

from . import WORKSPACE, tags
from .channel import Failure

SLACK_BYTES = 1 << 20
FIRST_MEASURE_BYTES = 64 << 20


class Disk:
    def __init__(self, allowance_bytes: int, floor_bytes: int) -> None:
        self._allowance_bytes = allowance_bytes
        self._floor_bytes = floor_bytes
        self._free_bytes = _free_bytes()
        self._used_bytes: int | None = None
        self._room_bytes = min(allowance_bytes, FIRST_MEASURE_BYTES)
        self._written: dict[int, int] = {}

    def admit(self, extra_bytes: int) -> None:
        if _free_bytes() - extra_bytes < self._floor_bytes:
            raise Failure("disk_full", "The disk that holds /workspace is nearly full. Delete files first")
        self._room_bytes -= extra_bytes
        if self._room_bytes <= 0:
            self._room_bytes = self._allowance_bytes - _used_bytes() - extra_bytes
            if self._room_bytes < 0:
                message = f"/workspace would be over its {self._allowance_bytes >> 20} MB of disk"
                raise Failure("workspace_full", f"{message}. Delete files first")

    def overrun(self) -> tuple[str, int | None] | None:
        """The limit that has been passed, and the tag that wrote most if any was seen to write."""
        free_before, self._free_bytes = self._free_bytes, _free_bytes()
        lost_bytes = max(0, free_before - self._free_bytes)
        self._room_bytes -= lost_bytes
        below_floor = self._free_bytes < self._floor_bytes
        if not lost_bytes or (self._room_bytes > 0 and not below_floor):
            return None
        used_before, self._used_bytes = self._used_bytes, _used_bytes()
        self._room_bytes = max(self._allowance_bytes - self._used_bytes, SLACK_BYTES)
        writer = self._largest_writer()
        grew = (
            writer is not None if used_before is None else self._used_bytes > used_before + SLACK_BYTES // 2
        )
        if below_floor and (grew or writer):
            return "disk_full", writer
        return ("workspace_full", writer) if grew and self._used_bytes > self._allowance_bytes else None

    def _largest_writer(self) -> int | None:
        before, self._written = self._written, {}
        by_tag: dict[int, int] = {}
        for pid, tag in tags.by_pid().items():
            with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/io", "rb") as file:
                words = file.read().split()
                self._written[pid] = int(words[words.index(b"write_bytes:") + 1])
                by_tag[tag] = by_tag.get(tag, 0) + self._written[pid] - before.get(pid, 0)
        writers = [tag for tag, size in by_tag.items() if size > SLACK_BYTES]
        return max(writers, key=by_tag.__getitem__, default=None)


current: Disk | None = None


def check(extra_bytes: int) -> None:
    """Raise unless the runner itself may write this much more. The watchdog can only stop processes."""
    if current:
        current.admit(extra_bytes)


def _free_bytes() -> int:
    status = os.statvfs(WORKSPACE)
    return status.f_bavail * status.f_frsize


def _used_bytes() -> int:
    total_bytes, folders, linked = 0, [WORKSPACE], set()
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif status.st_nlink > 1:
                        if status.st_ino in linked:
                            continue
                        linked.add(status.st_ino)
                    total_bytes += status.st_blocks * 512
    return total_bytes
