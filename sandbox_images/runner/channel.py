"""The runner's end of the channel: blocking streams, for use from any thread."""

import itertools
import os
import threading
from collections.abc import Callable

from . import frames


class Failure(Exception):
    """Raised by an operation. The worker raises it again as `ToolError(code, message)`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Cancelled(Failure):
    def __init__(self) -> None:
        super().__init__("cancelled", "The worker closed the stream")


class Channel:
    def __init__(self, output_fd: int) -> None:
        self.streams: dict[int, Stream] = {}
        self._output_fd = output_fd
        self._writing = threading.Lock()
        self._ids = itertools.count(2, 2)

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        with self._writing:
            while view:
                view = view[os.write(self._output_fd, view) :]

    def open(self) -> "Stream":
        """Start a stream to the worker's `on_connection`. The caller closes it."""
        stream = Stream(self, next(self._ids))
        self.send(frames.frame(frames.OPEN, stream.id))
        return stream


class Stream:
    """Bytes in both directions. One thread may read while another writes."""

    def __init__(self, channel: Channel, stream_id: int) -> None:
        self.channel = channel
        self.id = stream_id
        self.cancelled = False
        self._changed = threading.Condition(threading.Lock())
        self._received = bytearray()
        self._ended = False
        self._credit_bytes = frames.WINDOW_BYTES
        self._consumed_bytes = 0
        self._held = b""
        self._on_cancel: Callable[[], object] | None = None
        channel.streams[stream_id] = self

    def read(self, size: int = frames.WINDOW_BYTES) -> bytes:
        """Up to `size` bytes; none at the end. Raises `Cancelled` if the worker left before the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._received or self._ended or self.cancelled)
            if not self._received and not self._ended:
                raise Cancelled
            data = bytes(self._received[:size])
            del self._received[:size]
        self._consumed_bytes += len(data)
        if self._consumed_bytes >= frames.PIECE_BYTES:
            self.channel.send(frames.frame(frames.CREDIT, self.id, frames.COUNT.pack(self._consumed_bytes)))
            self._consumed_bytes = 0
        return data

    def write(self, data: bytes) -> int:
        """Send all of `data`, waiting while the worker is behind."""
        view = memoryview(data)
        while view:
            with self._changed:
                self._changed.wait_for(lambda: self._credit_bytes or self.cancelled)
                if self.cancelled:
                    raise Cancelled
                size = min(len(view), self._credit_bytes, frames.PIECE_BYTES)
                self._credit_bytes -= size
            self.channel.send(frames.frame(frames.DATA, self.id, view[:size]))
            view = view[size:]
        return len(data)

    def end(self) -> None:
        """Say that nothing more will be written."""
        self.channel.send(frames.frame(frames.END, self.id))

    def event(self, payload: bytes, *, hold: bool = False) -> None:
        """Reach the worker's `on_event`. A held event waits for `flush` or the result, to share its write."""
        self._held += frames.frame(frames.EVENT, self.id, payload)
        if not hold:
            self.flush()

    def flush(self) -> None:
        if self._held:
            held, self._held = self._held, b""
            self.channel.send(held)

    def on_cancel(self, callback: Callable[[], object] | None) -> None:
        """Have a quick `callback` run if the worker cancels, or has already. `None` withdraws it."""
        with self._changed:
            self._on_cancel = callback
            if callback and self.cancelled:
                callback()

    def close(self) -> None:
        """Leave a stream from `Channel.open`, waking any thread that waits on it."""
        self.receive(frames.CANCEL, bytearray())
        self.finish(frames.frame(frames.CANCEL, self.id))

    def finish(self, last_frame: bytes) -> None:
        if self.channel.streams.pop(self.id, None):
            self.channel.send(self._held + last_frame)

    def receive(self, kind: int, payload: bytearray) -> None:
        with self._changed:
            if kind == frames.DATA:
                self._received += payload
            elif kind == frames.CREDIT:
                self._credit_bytes += frames.COUNT.unpack(payload)[0]
            elif kind == frames.END:
                self._ended = True
            elif kind == frames.CANCEL:
                self.cancelled = True
                if self._on_cancel:
                    self._on_cancel()
            self._changed.notify_all()
