"""Tells formats apart by their content, and holds every result to the same rules."""

import re
import struct
import zipfile
import zlib
from xml.etree.ElementTree import ParseError

from . import binary, ocr, pdf, plain, zipped
from .job import Job, Refusal, corrupt, unsupported

_OTHER_FORMATS = re.compile(
    rb"(?P<archive>\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ])"
    rb"|(?P<program>\x7fELF|MZ\x90\0)|(?P<database>SQLite format 3\0|PAR1\x15)"
    rb"|(?P<media>\0\0..ftyp|ID3[\2-\4]|OggS\0|fLaC\0|RIFF....(?:WAVE|AVI )|\x1aE\xdf\xa3)",
    re.DOTALL,
)
# Readers allow a little junk before a PDF's header, and a binary comment usually follows it.
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-|.{0,1024}?%PDF-\d\.\d\s+(?:%|\d+ 0 obj)", re.DOTALL)
_HEADING = re.compile(r"^#{1,2} +(.+)", re.MULTILINE)
_MAX_TITLE_CHARACTERS = 300
_UNTITLED = {"", "untitled", "(anonymous)", "powerpoint presentation"}
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    struct.error,
    EOFError,
    ValueError,
    LookupError,
    OSError,
)


def convert(job: Job) -> str:
    if not job.data:
        raise Refusal("document_empty", "The file is empty (0 bytes)")
    try:
        markdown = _convert(job)
    except _SIGNS_OF_DAMAGE as error:
        raise corrupt(error) from None
    if not job.readable and (not markdown or markdown.isspace()):
        reasons = "".join(f". {warning}" for warning in job.warnings)
        raise Refusal(
            "document_empty",
            f"No text could be read{reasons}" if reasons else "The document is empty: it has no text",
        )
    job.title = _title(job, markdown)
    return markdown


def _convert(job: Job) -> str:
    data = job.data
    if data.startswith((b"PK\3\4", b"PK\5\6")):
        return zipped.convert(job)
    if data.startswith(binary.OLE_SIGNATURE):
        return binary.convert_ole(job)
    if data.startswith(b"{\\rtf"):
        return binary.convert_rtf(job)
    if format := ocr.picture_format(data):
        job.format = format
        return ocr.convert(job)
    if other := _OTHER_FORMATS.match(data):
        advice = "Unpack it, and convert each file" if other["archive"] else "Send a document or a picture"
        raise unsupported(f"{'an' if other['archive'] else 'a'} {other.lastgroup} file", advice)
    if _PDF.match(data):
        job.format = "pdf"
        return pdf.convert(job)
    return plain.convert(job)


def _title(job: Job, markdown: str) -> str | None:
    """The document's own, or else its first heading, unless that is a sheet's name or a comment in code."""
    title = " ".join(str(job.title or "").split())
    if title.lower() in _UNTITLED:
        headed = job.format not in ("xlsx", "xls", "xlsb", "ods", "csv", "tsv", "json", "xml")
        heading = _HEADING.search(markdown, 0, 2000) if headed else None
        is_title = heading and heading[1] not in ("Comments", "Headers and footers")
        title = re.sub(r"\\(.)|\*+", r"\1", heading[1]) if heading and is_title else ""
    return title.strip()[:_MAX_TITLE_CHARACTERS] or None
