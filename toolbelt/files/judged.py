"""`Files`, less the way that a request reaches the code in `sandbox_images/runner/files`."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from sandbox_images.runner.files import Request
from toolbelt.errors import ToolError
from toolbelt.policy.patterns import normal_path
from toolbelt.tools.call import Call

T = TypeVar("T")

_REFUSED_UNTOUCHED = ("path_changed", "outside_workspace", "permission_denied")
"""What the runner may say of a wrong guess, before it has changed anything."""


class JudgedFiles(ABC):
    async def read(
        self, call: Call, path: str, limit_bytes: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        async def start(request: Request) -> tuple[AsyncGenerator[bytes, None], bytes | None]:
            pieces = self._read(call, request)
            return pieces, await anext(pieces, None)

        pieces, piece = await self._judged(call, {"path": path, "limit_bytes": limit_bytes}, start)
        size = 0
        async with aclosing(pieces):
            while piece is not None:
                size += len(piece)
                if limit_bytes is not None and size > limit_bytes:
                    raise ToolError("too_large", f"{path!r} grew past {limit_bytes:,} bytes as it was read")
                yield piece
                piece = await anext(pieces, None)

    async def write(self, call: Call, path: str, data: bytes | AsyncIterable[bytes]) -> int:
        if isinstance(data, bytes):
            return await self._judged(call, {"path": path}, lambda request: self._write(call, request, data))
        return await self._write(call, await self._judge(call, {"path": path}), data)

    async def perform(self, call: Call, operation: str, path: str, **parameters: Any) -> Any:
        where = {"path": path, "follow": operation != "remove", "confined": operation == "edit"}
        what = {"operation": operation, "parameters": parameters}
        return await self._judged(call, where, lambda request: self._perform(call, request | what))

    async def _judged(self, call: Call, request: Request, send: Callable[[Request], Awaitable[T]]) -> T:
        """Most paths hold no link, so a path is first taken to be its own real one, which saves a trip."""
        if not call.gate.judges_paths:
            return await send(request)
        guess = normal_path(request["path"])
        call.gate.check_path(request["path"], guess)
        try:
            return await send(request | {"judged": guess})
        except ToolError as error:
            if error.code not in _REFUSED_UNTOUCHED:
                raise
        return await send(await self._judge(call, request))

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
