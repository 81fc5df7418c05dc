"""The worker's end of the channel, over Docker's attach stream. Nothing that arrives is trusted."""

import asyncio
import contextlib
import itertools
import struct
from collections.abc import Awaitable, Callable
from typing import Any, cast

import structlog

from sandbox_images.runner import frames
from toolbelt.errors import ToolError
from toolbelt.sandbox.stream import OnEvent, SandboxLost, Stream

OnConnection = Callable[[Stream], Awaitable[None]]

MAX_CONNECTIONS = 128
MAX_REFUSALS = 5
MAX_UNSENT_BYTES = 2 * frames.MAX_REQUEST_BYTES
DOCKER_HEADER = struct.Struct("!BxxxI")
DOCKER_STDOUT = 1

log = structlog.get_logger()


class Channel(asyncio.Protocol):
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.alive = True
        self.streams: dict[int, Stream] = {}
        self.writable = asyncio.Event()
        self.on_connection: OnConnection | None = None
        self.last_words = b""
        """The end of the runner's own standard error."""
        self.refusals: list[str] = []
        """Why the proxy refused connections, which programs such as curl do not print."""
        self.greeting = self.streams[0] = Stream(self, 0)
        """Finishes when the runner is ready."""
        self._ids = itertools.count(1, 2)
        self._unread = bytearray()
        self._reader = frames.FrameReader(frames.MAX_REPLY_BYTES)
        self._connections: set[asyncio.Task[None]] = set()

    def open(self, operation: str, arguments: Any, on_event: OnEvent | None, body: bytes | None) -> Stream:
        """With a `body`, which must fit the window, the request is whole and takes one write."""
        if not self.alive:
            raise SandboxLost
        stream_id = next(self._ids)
        request = frames.json_frame(frames.OPEN, stream_id, (operation, arguments))
        if len(request) > frames.MAX_REQUEST_BYTES:
            raise ToolError("too_large", f"The request is over {frames.MAX_REQUEST_BYTES >> 20} MiB")
        if body is not None:
            request += frames.frame(frames.DATA, stream_id, body) + frames.frame(frames.END, stream_id)
        stream = self.streams[stream_id] = Stream(self, stream_id, on_event)
        self.send(request)
        return stream

    def send(self, data: bytes) -> None:
        if self._transport.is_closing() or self._transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self.abort()
        else:
            self._transport.write(data)

    def abort(self) -> None:
        if not self.alive:
            return
        self.alive = False
        self._transport.abort()
        self.writable.set()
        for stream in list(self.streams.values()):
            stream.finish(SandboxLost())
        for task in self._connections:
            task.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.writable.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.abort()

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def data_received(self, data: bytes) -> None:
        try:
            for kind, stream_id, payload in self._reader.feed(self._stdout_of(data)):
                if kind == frames.OPEN:
                    self._accept(stream_id)
                elif stream := self.streams.get(stream_id):
                    stream.receive(kind, payload)
        except (frames.BadFrame, ValueError, RecursionError, struct.error) as error:
            log.warning("runner broke the protocol", reason=str(error))
            self.abort()

    def _stdout_of(self, data: bytes) -> bytearray:
        """Docker interleaves the container's two outputs, in frames of its own."""
        unread, stdout = self._unread, bytearray()
        unread += data
        while len(unread) >= DOCKER_HEADER.size:
            source, size = DOCKER_HEADER.unpack_from(unread)
            end = DOCKER_HEADER.size + size
            if len(unread) < end:
                break
            if source == DOCKER_STDOUT:
                stdout += unread[DOCKER_HEADER.size : end]
            else:
                self.last_words = (self.last_words + unread[DOCKER_HEADER.size : end])[-2000:]
            del unread[:end]
        return stdout

    def _accept(self, stream_id: int) -> None:
        if stream_id % 2 or stream_id in self.streams:
            raise frames.BadFrame("a stream id that is not the runner's to use")
        if not self.alive or self.on_connection is None or len(self._connections) >= MAX_CONNECTIONS:
            self.send(frames.frame(frames.CANCEL, stream_id))
            return
        stream = self.streams[stream_id] = Stream(self, stream_id)
        task = self.loop.create_task(self._serve(self.on_connection, stream))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, handler: OnConnection, stream: Stream) -> None:
        with stream, contextlib.suppress(OSError):
            try:
                await handler(stream)
            except ToolError as error:
                if error.code == "connection_refused" and error.message not in self.refusals:
                    self.refusals = [*self.refusals, error.message][:MAX_REFUSALS]
