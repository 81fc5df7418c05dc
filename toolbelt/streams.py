"""Byte streams, as files and blobs pass them around."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable
from pathlib import Path

CHUNK_BYTES = 1024**2


async def chunks(data: bytes | AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """Small pieces are joined, since each one costs its receiver a trip to another thread or process."""
    if isinstance(data, bytes):
        yield data
        return
    held: list[bytes] = []
    size = 0
    async for piece in data:
        held.append(piece)
        size += len(piece)
        if size >= CHUNK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


async def file_chunks(path: Path, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes, None]:
    with path.open("rb") as file:
        wanted = range(os.fstat(file.fileno()).st_size)[start:end]
        file.seek(wanted.start)
        if len(wanted) <= CHUNK_BYTES:
            yield file.read(len(wanted))
            return
        for offset in wanted[::CHUNK_BYTES]:
            yield await asyncio.to_thread(file.read, min(CHUNK_BYTES, wanted.stop - offset))
