"""Byte streams, as files and blobs pass them around."""

from collections.abc import AsyncGenerator, AsyncIterable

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
