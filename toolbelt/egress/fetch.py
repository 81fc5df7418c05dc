"""HTTP as tools see it. The guarded implementation is in `toolbelt.egress.guarded`."""

import re
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from email.message import Message
from typing import TYPE_CHECKING, Protocol

import webencodings

if TYPE_CHECKING:
    from toolbelt.tools.call import Call

MAX_BODY_BYTES = 10 << 20
HEADER_NAME_CHARACTER = r"[A-Za-z0-9!#$%&'*+.^_`|~-]"
UNFIT_FOR_A_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")

_CHARSET_IN_MARKUP = re.compile(rb"<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*[\"']?([\w:.-]+)", re.I)


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    secret_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Sent to the origin of `url` and no other, whatever it redirects to."""
    body: bytes | None = field(default=None, repr=False)
    max_bytes: int = MAX_BODY_BYTES
    """The largest reply to accept, after decompression."""
    follow_redirects: bool = True
    stream: bool = False
    """The caller reads the reply through `Response.chunks`, and closes it."""


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By lower-case name."""
    url: str = ""
    """Where the reply came from, after redirects."""

    def __post_init__(self) -> None:
        self.headers = {name.lower(): value for name, value in self.headers.items()}

    @property
    def content_type(self) -> str:
        """Without parameters, and empty if the server named none."""
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def charset(self) -> str | None:
        """As the headers declare it."""
        message = Message()
        message["content-type"] = self.headers.get("content-type", "")
        return message.get_content_charset()

    @property
    def text(self) -> str:
        """Decoded as a browser would: by byte order mark, header or markup, else as UTF-8."""
        label = self.charset
        markup = self.content_type.endswith(("html", "xml"))
        if not label and markup and (declared := _CHARSET_IN_MARKUP.search(self.body, 0, 2048)):
            label = declared[1].decode()
        return webencodings.decode(self.body, webencodings.lookup(label or "") or "utf-8")[0]

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        yield self.body

    async def aclose(self) -> None:
        pass


class Fetch(Protocol):
    """Any `async def fetch(call, request) -> Response` will do, even for a request to stream."""

    async def __call__(self, call: "Call", request: Request, /) -> Response:
        """Return the reply, whatever its status, or raise `ToolError`."""
