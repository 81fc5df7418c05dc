"""What tools ask of a converter, and what they get back."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self
from urllib.parse import unquote, urlsplit

from toolbelt.errors import ToolError

if TYPE_CHECKING:
    from toolbelt.egress.fetch import Response
    from toolbelt.tools.call import Call

MAX_DOCUMENT_BYTES = 200 << 20


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_DOCUMENT_BYTES:
        raise ToolError(
            "too_large", f"The document is over {MAX_DOCUMENT_BYTES >> 20} MB. Split it into parts"
        )


@dataclass(frozen=True)
class Document:
    """The content decides the format. The name and type only tell kinds of plain text apart."""

    content: bytes | AsyncIterable[bytes]
    name: str | None = None
    content_type: str | None = None
    """Without parameters, such as `text/html`."""
    charset: str | None = None
    """The encoding that a server declared."""
    base_url: str | None = None
    """What relative links are resolved against."""

    @classmethod
    def fetched(cls, reply: "Response", url: str, charset: str | None = None) -> Self:
        name = unquote(urlsplit(url).path.rpartition("/")[2])
        return cls(reply.chunks(), name or None, reply.content_type or None, charset or reply.charset, url)


@dataclass(frozen=True)
class Options:
    ocr: bool = True
    language: str = "eng"
    """Tesseract's codes, joined by `+`."""
    readable: bool = False
    """Keep only the main text of an HTML page, and give other plain text as it is, decoded."""


@dataclass(frozen=True)
class Conversion:
    markdown: str
    title: str | None
    format: str
    warnings: list[str]
    """A sentence for each thing that was left out."""


Collect = Callable[[AsyncIterator[str]], Awaitable[str]]


async def whole(pieces: AsyncIterator[str]) -> str:
    return "".join([piece async for piece in pieces])


class Converter(Protocol):
    async def convert(
        self, call: "Call", document: Document, options: Options, collect: Collect = whole
    ) -> Conversion:
        """Parse in a sandbox of the caller's organisation, reporting progress to `call.events`.

        `collect` reads all the Markdown as it arrives, and returns as much as should be held in memory.

        Raises `ToolError`: `document_locked`, `document_corrupt`, `document_empty`,
        `unsupported_format`, `too_large`, `out_of_memory` or `converter_crashed`.
        """
