"""A folder of this machine as the workspace, for the library's `workspace_root`. Nothing leaves it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from sandbox_images.runner import files
from sandbox_images.runner.channel import Failure
from toolbelt.errors import ToolError
from toolbelt.files.judged import JudgedFiles
from toolbelt.streams import CHUNK_BYTES, chunks
from toolbelt.tools.call import Call

T = TypeVar("T")
_CONFINED = {"confined": True}


class LocalFiles(JudgedFiles):
    def __init__(self, root: Path) -> None:
        self._root = str(root.resolve())

    async def _perform(self, call: Call, request: files.Request) -> Any:
        return await _on_thread(lambda: files.perform(self._root, request | _CONFINED))

    async def _read(self, call: Call, request: files.Request) -> AsyncGenerator[bytes, None]:
        pieces = files.read(self._root, request | _CONFINED)
        while piece := await _on_thread(lambda: next(pieces, b"")):
            yield piece

    async def _write(self, call: Call, request: files.Request, data: bytes | AsyncIterable[bytes]) -> int:
        with SpooledTemporaryFile(CHUNK_BYTES) as spool:
            async for piece in chunks(data):
                spool.write(piece)
            size = spool.tell()
            spool.seek(0)
            spooled = iter(lambda: spool.read(CHUNK_BYTES), b"")
            await _on_thread(lambda: files.write(self._root, request | _CONFINED, spooled))
        return size


async def _on_thread(work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except Failure as failure:
        raise ToolError(failure.code, failure.message) from None
