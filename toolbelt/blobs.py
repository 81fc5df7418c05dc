"""Large values by key, in a folder or on S3. Nothing here holds a whole blob in memory."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import obstore
from obstore.store import LocalStore, S3Store

from toolbelt.errors import SetupError
from toolbelt.streams import CHUNK_BYTES, chunks, file_chunks

if TYPE_CHECKING:
    from obstore import GetOptions

    from toolbelt.installation import Installation

PART_BYTES = 5 * 1024**2
"""The least that S3 takes. Its 10,000 parts then allow a blob of 48 GiB."""
S3_COPY_BYTES = 5 * 1024**3
"""The most that S3 copies by itself."""
ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Blob:
    key: str
    size: int


class Blobs:
    """Reading or copying a key that is not there raises `FileNotFoundError`."""

    def __init__(self, location: Path | str) -> None:
        self._folder = location if isinstance(location, Path) else None
        self._store = _folder(location) if isinstance(location, Path) else _bucket(location)

    async def put(self, key: str, data: bytes | AsyncIterable[bytes], *, durable: bool = True) -> int:
        """Store all of `data` or nothing, and return its size."""
        pieces = chunks(data)
        first = await anext(pieces, b"")
        second = await anext(pieces, b"")
        if self._folder and not second:
            await asyncio.to_thread(_write, self._folder, key, first, durable)
            return len(first)
        size = len(first) + len(second)
        async with obstore.open_writer_async(
            self._store, key, buffer_size=PART_BYTES, max_concurrency=2
        ) as writer:
            await writer.write(first + second)
            async for chunk in pieces:
                await writer.write(chunk)
                size += len(chunk)
        if durable:
            await self.make_durable(key)
        return size

    def get(self, key: str, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes, None]:
        """The bytes from `start` up to `end`. A range must begin inside the blob."""
        if self._folder:
            # obstore streams a local file in 8 KiB steps, at seven times the cost.
            return file_chunks(self._folder / key, start, end)
        return self._download(key, start, end)

    async def delete(self, *keys: str) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                await obstore.delete_async(self._store, key)

    async def list(self, prefix: str = "") -> AsyncGenerator[Blob, None]:
        """Everything under the folder `prefix`, at any depth and in no order."""
        async for page in obstore.list(self._store, prefix or None):
            for found in page:
                yield Blob(found["path"], found["size"])

    async def copy(self, source: str, target: str) -> None:
        if self._folder or (await obstore.head_async(self._store, source))["size"] <= S3_COPY_BYTES:
            await obstore.copy_async(self._store, source, target)
            await self.make_durable(target)
        else:
            await self.put(target, self.get(source))

    async def make_durable(self, key: str) -> None:
        """obstore leaves a folder's files in the page cache."""
        if self._folder:
            await asyncio.to_thread(_sync, self._folder, key)

    async def remove_abandoned(self) -> None:
        """Remove the `key#n` files that a killed writer left in a folder. On S3, a lifecycle rule does."""
        if self._folder:
            await asyncio.to_thread(_remove_abandoned, self._folder)

    async def _download(self, key: str, start: int, end: int | None) -> AsyncGenerator[bytes, None]:
        options: GetOptions = {}
        if start or end is not None:
            options["range"] = {"offset": start} if end is None else (start, end)
        reply = await obstore.get_async(self._store, key, options=options)
        async for chunk in reply.stream(CHUNK_BYTES):
            yield bytes(chunk)


def blobs(installation: "Installation") -> Blobs:
    return Blobs(installation.settings.blob_url or installation.settings.data_dir / "blobs")


def _folder(path: Path) -> LocalStore:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return LocalStore(path)


def _bucket(url: str) -> S3Store:
    if not url.startswith("s3://"):
        raise SetupError("TOOLBELT_BLOB_URL must look like s3://bucket/prefix. Unset it to use a folder")
    # The default limit of 30 s is for a whole request, which would cut off a large download.
    return S3Store.from_url(url, client_options={"timeout": "1d", "read_timeout": "60s", "allow_http": True})


def _write(folder: Path, key: str, data: bytes, durable: bool) -> None:
    """A small blob in one trip to a thread, where obstore's writer takes several."""
    path = folder / key
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}#{secrets.randbits(63)}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    if durable:
        _sync(folder, key)


def _sync(folder: Path, key: str) -> None:
    for path in (Path(key), *Path(key).parents):
        descriptor = os.open(folder / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_abandoned(folder: Path) -> None:
    for path in folder.rglob("*#[0-9]*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                path.unlink()
