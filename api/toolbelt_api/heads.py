"""A limit on a request's line and headers, which uvicorn would gather without end, before any key is read."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20


class BoundedHeads(HttpToolsProtocol):
    """Counts what has arrived since the last head or piece of a body, which bounds trailers too."""

    _room_bytes = MAX_HEAD_BYTES

    def data_received(self, data: bytes) -> None:
        room_bytes = self._room_bytes
        self._room_bytes -= len(data)
        super().data_received(data[:room_bytes])
        if len(data) <= room_bytes or self.transport.is_closing():
            return
        if self._room_bytes < 0:
            self.send_400_response(f"The request's line and headers are over {MAX_HEAD_BYTES >> 20} MiB")
        else:
            self.data_received(data[room_bytes:])

    def on_headers_complete(self) -> None:
        self._room_bytes = MAX_HEAD_BYTES
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room_bytes = MAX_HEAD_BYTES
        super().on_body(body)
