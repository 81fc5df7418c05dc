"""Carries a job's output to the worker, and discards what its background processes write later."""

import contextlib
import os
import select
import threading
import time

from . import frames
from .channel import Stream

READ_BYTES = 1 << 16
MAX_PIPE_READS = 17
"""Enough to empty the largest pipe that user code can ask for."""
DISCARD_PAUSE_SECONDS = 0.02
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

_abandoned = select.epoll()
_closes_at_end: dict[int, bool] = {}
_lock = threading.Lock()


class Output:
    """One of a job's two streams."""

    def __init__(self, stream: Stream, number: int, tail_bytes: int) -> None:
        self._stream = stream
        self._number = number
        self._tail_bytes = tail_bytes + 4
        self._live_bytes = 0
        self._tail = b""
        self._skipped_characters = 0

    def pump(self, fd: int) -> bool | None:
        """Read once, for the stream to send next. False at the end; None if there is nothing yet."""
        try:
            data = os.read(fd, READ_BYTES)
        except BlockingIOError:
            return None
        if self._live_bytes < frames.LIVE_BYTES:
            self._live_bytes += len(data)
            self._send(data)
        else:
            self._keep(data)
        return bool(data)

    def empty(self, fd: int) -> bool:
        """Read what the pipe holds. True if it has no writer left."""
        for _ in range(MAX_PIPE_READS):
            if not (more := self.pump(fd)):
                return more is False
        return False

    def finish(self) -> None:
        if self._skipped_characters:
            gap = frames.GAP.pack(frames.GAP_MARK, self._number, self._skipped_characters)
            self._stream.event(gap, hold=True)
        self._send(self._tail.lstrip(CONTINUATION_BYTES) if self._skipped_characters else self._tail)

    def _send(self, data: bytes) -> None:
        if data:
            self._stream.event(bytes([self._number]) + data, hold=True)

    def _keep(self, data: bytes) -> None:
        tail = self._tail + data
        skipped, self._tail = tail[: -self._tail_bytes], tail[-self._tail_bytes :]
        self._skipped_characters += len(
            skipped if skipped.isascii() else skipped.translate(None, CONTINUATION_BYTES)
        )


def abandon(fd: int, *, for_now: bool = False) -> None:
    """Take over a pipe that background processes hold, so that they neither block nor die of SIGPIPE."""
    with _lock:
        _closes_at_end[fd] = not for_now
        _abandoned.register(fd, select.EPOLLIN)


def reclaim(fd: int) -> None:
    with _lock:
        if _closes_at_end.pop(fd, None) is not None:
            _abandoned.unregister(fd)


def _discard() -> None:
    while True:
        for fd, _ in _abandoned.poll():
            with _lock, contextlib.suppress(BlockingIOError):
                if fd in _closes_at_end and not os.read(fd, READ_BYTES):
                    _abandoned.unregister(fd)
                    if _closes_at_end.pop(fd):
                        os.close(fd)
        time.sleep(DISCARD_PAUSE_SECONDS)


threading.Thread(target=_discard, daemon=True).start()
