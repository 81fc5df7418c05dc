"""The wire format between a worker and a runner. Both sides import this module.

A channel carries many streams. Each begins with OPEN and has bytes flowing both ways, each way
limited by a window that its reader renews. Workers number their streams odd, runners even.
"""

import json
import struct
from collections.abc import Iterator

OPEN = 1
"""JSON: `[operation, arguments]`."""
DATA = 2
END = 3
"""The sender has no more data, and may still read."""
CREDIT = 4
"""A count of bytes that the reader has consumed."""
EVENT = 5
"""Bytes that the worker handles on arrival, outside the window."""
CANCEL = 6
"""The sender has lost interest. An operation still answers with RESULT or FAILURE."""
RESULT = 7
"""JSON. Ends the stream."""
FAILURE = 8
"""JSON: `[code, message]`. Ends the stream."""

HEADER = struct.Struct("!BII")
COUNT = struct.Struct("!I")
WINDOW_BYTES = 1 << 20
PIECE_BYTES = 1 << 18
MAX_REPLY_BYTES = 16 << 20
MAX_REQUEST_BYTES = 256 << 20

# A job's output travels in events that start with 0 for stdout or 1 for stderr. After LIVE_BYTES of a
# stream, the runner waits for the end and sends a GAP, then the tail.
GAP = struct.Struct("!BBQ")
"""`GAP_MARK`, the stream's number, and a count of characters left out."""
GAP_MARK = 2
LIVE_BYTES = 8 << 20


class BadFrame(Exception):
    """The other side broke the protocol."""


def frame(kind: int, stream_id: int, payload: bytes | memoryview = b"") -> bytes:
    return HEADER.pack(kind, stream_id, len(payload)) + payload


def json_frame(kind: int, stream_id: int, value: object) -> bytes:
    return frame(kind, stream_id, json.dumps(value).encode())


class FrameReader:
    """Cuts arriving bytes into `(kind, stream id, payload)`."""

    def __init__(self, max_payload_bytes: int) -> None:
        self._max_payload_bytes = max_payload_bytes
        self._buffer = bytearray()

    def feed(self, data: bytes | bytearray | memoryview) -> Iterator[tuple[int, int, bytearray]]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER.size:
            kind, stream_id, size = HEADER.unpack_from(buffer)
            if not OPEN <= kind <= FAILURE or size > self._max_payload_bytes:
                raise BadFrame(f"a frame of kind {kind} and {size} bytes")
            end = HEADER.size + size
            if len(buffer) < end:
                return
            payload = buffer[HEADER.size : end]
            del buffer[:end]
            yield kind, stream_id, payload
