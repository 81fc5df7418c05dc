"""The contents of a folder."""

import heapq
import os
import stat
from contextlib import suppress
from typing import Any

from ..channel import Failure
from .paths import DRAFT, STATE, Target, printable

MAX_ENTRIES = 10_000


def entries(target: Target) -> dict[str, Any]:
    """The first entries by name. A link is described by what it leads to, if that is in the workspace."""
    with target.folder() as parent:
        folder = os.open(target.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        with os.scandir(folder) as found:
            names = heapq.nsmallest(MAX_ENTRIES + 1, (e.name for e in found if not _is_ours(e.name)))
        described = [_describe(target, folder, name) for name in names[:MAX_ENTRIES]]
    finally:
        os.close(folder)
    return {"entries": [entry for entry in described if entry], "truncated": len(names) > MAX_ENTRIES}


def _is_ours(name: str) -> bool:
    return name == STATE or name.startswith(DRAFT)


def _describe(target: Target, folder: int, name: str) -> dict[str, Any] | None:
    try:
        status = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None
    if is_symlink := stat.S_ISLNK(status.st_mode):
        with suppress(OSError, Failure):
            end = Target(os.path.join(target.real, name), target.root)
            end.check(confined=True)
            status = end.status() or status
    return {
        "name": printable(name),
        "path": os.path.join(target.path, printable(name)).removeprefix("./"),
        "is_file": stat.S_ISREG(status.st_mode),
        "is_dir": stat.S_ISDIR(status.st_mode),
        "is_symlink": is_symlink,
        "size": status.st_size,
    }
