"""What tools ask of a converter, and what they get back."""

from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from toolbelt.tools.call import Call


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


class Converter(Protocol):
    async def convert(self, call: "Call", document: Document, options: Options) -> Conversion:
        """Parse in a sandbox of the caller's organisation, reporting progress to `call.events`.

        Raises `ToolError`: `document_locked`, `document_corrupt`, `document_empty`,
        `unsupported_format`, `too_large`, `out_of_memory` or `converter_crashed`.
        """
