"""The `file` field of a multipart request, as it arrives. Starlette would first spool it, with no limit."""

from collections.abc import AsyncGenerator

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import Request

from toolbelt.errors import BadRequest, TooLarge

MAX_OTHER_BYTES = 1024**2


class FileField:
    def __init__(self, request: Request) -> None:
        self.name = ""
        self.content_type: str | None = None
        self._request = request
        self._body = request.stream()
        self._headers: dict[bytes, bytes] = {}
        self._header = [b"", b""]
        self._pieces: list[bytes] = []
        self._other_bytes = 0
        self._found = self._inside = self._ended = False

    async def open(self) -> None:
        """Read as far as the field's headers, which give `name` and `content_type`."""
        _, options = parse_options_header(self._request.headers["content-type"])
        if not 0 < len(boundary := options.get(b"boundary", b"")) <= 200:
            raise BadRequest("The multipart Content-Type needs a boundary of up to 200 characters")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._add_to_header(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._add_to_header(1, data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_data,
                "on_end": self._end,
            },
        )
        while not self._found:
            if self._ended:
                raise BadRequest("The form has no field named 'file'")
            await self._parse_more()

    async def content(self) -> AsyncGenerator[bytes, None]:
        while self._pieces or not self._ended:
            pieces, self._pieces = self._pieces, []
            yield b"".join(pieces)
            if not self._ended:
                await self._parse_more()

    async def _parse_more(self) -> None:
        if not (data := await anext(self._body, b"")):
            raise BadRequest("The multipart body ends before its closing boundary")
        self._other_bytes += len(data)
        try:
            self._parser.write(data)
        except FormParserError as error:
            raise BadRequest(f"The multipart body is malformed: {error}") from None
        if self._other_bytes > MAX_OTHER_BYTES:
            raise TooLarge("The form has over 1 MiB outside the field named 'file'")

    def _add_to_header(self, half: int, data: bytes) -> None:
        self._header[half] += data

    def _end_header(self) -> None:
        self._headers[self._header[0].lower()] = self._header[1]
        self._header = [b"", b""]

    def _begin_part(self) -> None:
        headers, self._headers = self._headers, {}
        _, options = parse_options_header(headers.get(b"content-disposition"))
        self._inside = options.get(b"name") == b"file"
        if self._inside:
            if self._found:
                raise BadRequest("The form has more than one 'file'. Send each in a request of its own")
            self._found = True
            self.name = options.get(b"filename", b"").decode(errors="replace")
            self.content_type = headers.get(b"content-type", b"").decode("latin-1")

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._inside:
            self._pieces.append(data[start:end])
            self._other_bytes -= end - start

    def _end(self) -> None:
        self._ended = True
