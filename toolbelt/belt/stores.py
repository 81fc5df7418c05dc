"""What the library keeps for as long as its belt is open."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterable
from pathlib import Path
from tempfile import TemporaryDirectory

from toolbelt.identity import Owner
from toolbelt.stored_files import Kind, StoredFile, labelled, missing
from toolbelt.streams import chunks, file_chunks
from toolbelt.tools.native.memory import Entry


class InMemoryStore:
    def __init__(self) -> None:
        self._entries: dict[tuple[Owner, str], Entry] = {}

    async def read(self, owner: Owner, key: str) -> Entry | None:
        return self._entries.get((owner, key))

    async def write(self, owner: Owner, entry: Entry) -> None:
        self._entries[owner, entry.key] = entry.model_copy(deep=True)

    async def delete(self, owner: Owner, key: str) -> bool:
        return self._entries.pop((owner, key), None) is not None

    async def keys(self, owner: Owner) -> list[str]:
        return [key for whose, key in self._entries if whose == owner]


class TemporaryFiles:
    """`StoredFiles` for one user, in a temporary folder. Each `url` is a `file:` URL."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="toolbelt-")
        self._files: dict[tuple[Kind, str], StoredFile] = {}
        self._ids: dict[str, str] = {}

    async def put(
        self,
        owner: Owner,
        kind: Kind,
        name: str,
        data: bytes | AsyncIterable[bytes],
        content_type: str | None = None,
        *,
        key: str | None = None,
        temporary: bool = False,
    ) -> StoredFile:
        path = Path(self._folder.name, id := secrets.token_hex(16))
        try:
            with path.open("wb") as file:
                size = sum([file.write(chunk) async for chunk in chunks(data)])
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        name, content_type = labelled(name, content_type)
        self._files[kind, id] = StoredFile(
            id=id, name=name, content_type=content_type, size=size, url=path.as_uri(), expires_at=None
        )
        if key is not None:
            self._ids[key] = id
        return self._files[kind, id]

    async def find(self, owner: Owner, kind: Kind, key: str) -> StoredFile | None:
        return self._files.get((kind, self._ids.get(key, "")))

    async def describe(self, owner: Owner, kind: Kind, id: str) -> StoredFile:
        self.path(kind, id)
        return self._files[kind, id]

    def read(
        self, owner: Owner, kind: Kind, id: str, start: int = 0, end: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        return file_chunks(self.path(kind, id), start, end)

    async def delete(self, owner: Owner, kind: Kind, id: str) -> None:
        self.path(kind, id).unlink()
        del self._files[kind, id]

    def path(self, kind: Kind, id: str) -> Path:
        if (kind, id) not in self._files:
            raise missing(kind, id)
        return Path(self._folder.name, id)

    def close(self) -> None:
        self._folder.cleanup()
