"""One document on its way through the converter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

MAX_MARKDOWN_BYTES = 400 * 2**20
_NAMES_SHOWN = 40


class Refusal(Exception):
    """The document cannot be converted. `code` becomes the reply's `error_code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def locked() -> Refusal:
    return Refusal("document_locked", "The document is encrypted. Send a copy saved without a password")


def corrupt(reason: object) -> Refusal:
    return Refusal("document_corrupt", f"The document is corrupt or incomplete ({reason}). Send another copy")


def too_large(reason: str) -> Refusal:
    return Refusal("too_large", f"The document is too large to convert: {reason}. Split it into parts")


def unsupported(what: str, advice: str = "Save it as PDF, DOCX, XLSX, HTML or text") -> Refusal:
    return Refusal("unsupported_format", f"Unsupported format: the file is {what}. {advice}")


@dataclass
class Job:
    data: bytes
    name: str | None = None
    content_type: str | None = None
    charset: str | None = None
    base_url: str | None = None
    ocr: bool = True
    language: str = "eng"
    readable: bool = False
    progress: Callable[[int, int, str], None] = lambda done, total, unit: None

    format: str = ""
    title: str | None = None
    warnings: list[str] = field(default_factory=list)

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def warn_of(self, what: str, names: Iterable[object]) -> None:
        """One warning that lists these pages, sheets or files, if there are any."""
        remaining = iter(names)
        if shown := ", ".join(str(name)[:200] for name in islice(remaining, _NAMES_SHOWN)):
            more = sum(1 for _ in remaining)
            self.warn(f"{what}: {shown}" + (f" and {more} more" if more else ""))
