"""`Files`, less the way that a request reaches the code in `sandbox_images/runner/files.py`."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from typing import Any

from sandbox_images.runner.files import Request
from toolbelt.errors import ToolError
from toolbelt.tools.call import Call


class JudgedFiles(ABC):
    async def read(
        self, call: Call, path: str, limit_bytes: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        request = await self._judge(call, {"path": path, "limit_bytes": limit_bytes})
        size = 0
        async with aclosing(self._read(call, request)) as pieces:
            async for piece in pieces:
                size += len(piece)
                if limit_bytes is not None and size > limit_bytes:
                    raise ToolError("too_large", f"{path!r} grew past {limit_bytes:,} bytes as it was read")
                yield piece

    async def write(self, call: Call, path: str, data: bytes | AsyncIterable[bytes]) -> int:
        return await self._write(call, await self._judge(call, {"path": path}), data)

    async def perform(self, call: Call, operation: str, path: str, **parameters: Any) -> Any:
        request = await self._judge(
            call, {"path": path, "follow": operation != "remove", "confined": operation == "edit"}
        )
        return await self._perform(call, request | {"operation": operation, "parameters": parameters})

    async def _judge(self, call: Call, request: Request) -> Request:
        if not call.gate.judges_paths:
            return request
        real = str(await self._perform(call, request | {"operation": "resolve"}))
        call.gate.check_path(request["path"], real)
        return request | {"judged": real}

    @abstractmethod
    async def _perform(self, call: Call, request: Request) -> Any: ...

    @abstractmethod
    def _read(self, call: Call, request: Request) -> AsyncGenerator[bytes, None]: ...

    @abstractmethod
    async def _write(self, call: Call, request: Request, data: bytes | AsyncIterable[bytes]) -> int: ...
