"""The edits that `undo` can take back: for each file, a stack of reverse splices kept in the workspace."""

import json
import os
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

from .paths import HISTORY, STATE, Target

MAX_EDITS = 100
MAX_BYTES = 1024**2
"""For one file's older edits. The newest is kept whatever its size."""
MAX_FILES = 1000


class Edit(NamedTuple):
    at: int
    added_bytes: int
    removed: str | None
    """The bytes that the edit took out, as Latin-1. None if it created the file."""
    result: str
    """The fingerprint of what the edit left."""


def fingerprint(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()


class History:
    def __init__(self, target: Target) -> None:
        self._root = target.root
        self._file = self._own(f"{HISTORY}/{fingerprint(os.fsencode(target.canonical))}")

    def load(self) -> list[Edit]:
        """Code in the sandbox can overwrite the history, so a damaged one counts as empty."""
        with suppress(FileNotFoundError, ValueError, TypeError), self._file.open() as file:
            return [Edit(*edit) for edit in json.load(file)]
        return []

    def add(self, edit: Edit) -> None:
        edits = self.load()[1 - MAX_EDITS :]
        while sum(len(old.removed or "") for old in edits) > MAX_BYTES:
            del edits[0]
        self.save([*edits, edit])
        if not edits:
            self._tidy()

    def save(self, edits: list[Edit]) -> None:
        if edits:
            self._file.replace([json.dumps(edits).encode()])
        else:
            self._file.remove()

    def _own(self, path: str) -> Target:
        """Left unresolved, so that opening it refuses any link planted on the way."""
        target = Target(path, self._root, follow=False)
        target.real = os.path.join(self._root, path)
        return target

    def _tidy(self) -> None:
        if not (ignore := self._own(f"{STATE}/.gitignore")).status():
            ignore.replace([b"*\n"])
        with self._file.folder() as folder:
            names = os.listdir(os.path.dirname(self._file.real))
            if len(names) > MAX_FILES:
                names.sort(key=lambda name: os.lstat(name, dir_fd=folder).st_mtime_ns)
                for name in names[: -MAX_FILES * 9 // 10]:
                    os.unlink(name, dir_fd=folder)
