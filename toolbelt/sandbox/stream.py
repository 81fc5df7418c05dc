"""One stream to a runner: bytes both ways under flow control, and at last a result."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any, Self

from sandbox_images.runner import frames
from toolbelt.errors import ToolError

if TYPE_CHECKING:
    from toolbelt.sandbox.channel import Channel

OnEvent = Callable[[bytearray], None]


class SandboxLost(ToolError):
    def __init__(
        self, message: str = "The sandbox stopped during the call, so its outcome is unknown"
    ) -> None:
        super().__init__("sandbox_lost", message)


class Stream:
    """Use it in a `with` block, which cancels the runner's side if that has not finished."""

    def __init__(self, channel: "Channel", stream_id: int, on_event: OnEvent | None = None) -> None:
        self.id = stream_id
        self._channel = channel
        self._on_event = on_event
        self._waiters: list[asyncio.Future[None]] = []
        self._received = bytearray()
        self._ended = False
        self._finished = False
        self._result: Any = None
        self._error: ToolError | None = None
        self._credit_bytes = frames.WINDOW_BYTES
        self._consumed_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.read():
            yield data

    async def read(self, size: int = frames.WINDOW_BYTES) -> bytes:
        """Up to `size` bytes; none at the end. Raises if the operation failed or the sandbox is gone."""
        while not (self._received or self._ended or self._finished):
            await self._change()
        if not self._received and self._error:
            raise self._error
        data = bytes(self._received[:size])
        del self._received[:size]
        self._consumed_bytes += len(data)
        if self._consumed_bytes >= frames.PIECE_BYTES:
            self._send(frames.CREDIT, frames.COUNT.pack(self._consumed_bytes))
            self._consumed_bytes = 0
        return data

    async def write(self, data: bytes) -> None:
        """Send all of `data`, waiting while the runner is behind. Raises once it has stopped reading."""
        view = memoryview(data)
        while view:
            await self._channel.writable.wait()
            while not (self._credit_bytes or self._finished):
                await self._change()
            if self._finished:
                raise self._error or ToolError("stream_closed", "The sandbox closed the stream")
            size = min(len(view), self._credit_bytes, frames.PIECE_BYTES)
            self._credit_bytes -= size
            self._send(frames.DATA, view[:size])
            view = view[size:]

    def end(self) -> None:
        """Say that nothing more will be written."""
        self._send(frames.END)

    async def result(self) -> Any:
        """The operation's JSON, which the caller must validate. Read the stream's data first."""
        while not self._finished:
            await self._change()
        if self._error:
            raise self._error
        return self._result

    def cancel(self) -> None:
        """Ask the operation to stop. Its `result` still arrives."""
        self._send(frames.CANCEL)

    def close(self) -> None:
        self.cancel()
        self.finish()

    def finish(self, error: ToolError | None = None) -> None:
        if not self._finished:
            self._finished, self._error = True, error
            del self._channel.streams[self.id]
            self._wake()

    def receive(self, kind: int, payload: bytearray) -> None:
        match kind:
            case frames.EVENT:
                if self._on_event:
                    self._on_event(payload)
                return
            case frames.RESULT:
                self._result = json.loads(payload.decode())
                self.finish()
            case frames.DATA:
                self._received += payload
                if len(self._received) + self._consumed_bytes > frames.WINDOW_BYTES:
                    raise frames.BadFrame("data beyond the window")
            case frames.CREDIT:
                self._credit_bytes += frames.COUNT.unpack(payload)[0]
                if self._credit_bytes > frames.WINDOW_BYTES:
                    raise frames.BadFrame("credit beyond the window")
            case frames.END:
                self._ended = True
            case frames.CANCEL:
                self.finish()
            case frames.FAILURE:
                self.finish(_failure(payload))
        self._wake()

    def _send(self, kind: int, payload: bytes | memoryview = b"") -> None:
        if not self._finished:
            self._channel.send(frames.frame(kind, self.id, payload))

    def _change(self) -> asyncio.Future[None]:
        self._waiters.append(self._channel.loop.create_future())
        return self._waiters[-1]

    def _wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._waiters.clear()


def _failure(payload: bytearray) -> ToolError:
    match json.loads(payload.decode()):
        case [str(code), str(message)] if code.isascii() and code.isidentifier() and len(code) <= 40:
            return ToolError(code, message[:10_000].encode(errors="replace").decode())
    raise frames.BadFrame("a malformed failure")
