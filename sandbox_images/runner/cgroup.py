"""The kernel's own count of what the sandbox uses and has been refused, on cgroup v1 or v2."""

import contextlib
import os


class Counter:
    """Reads as zero under a runtime that does not show its cgroup."""

    def __init__(self, key: bytes, *paths: str) -> None:
        self._key = key
        self._fd = -1
        for path in paths:
            with contextlib.suppress(OSError):
                self._fd = os.open(f"/sys/fs/cgroup/{path}", os.O_RDONLY)

    def read(self) -> int:
        if self._fd < 0:
            return 0
        words = os.pread(self._fd, 512, 0).split()
        if not self._key:
            return int(words[0])
        return int(words[words.index(self._key) + 1]) if self._key in words else 0


tasks = Counter(b"", "pids/pids.current", "pids.current")
refused_forks = Counter(b"max", "pids/pids.events", "pids.events")
memory_kills = Counter(b"oom_kill", "memory/memory.oom_control", "memory.events")
