"""DOC, PPT, XLS and RTF. What anydoc passes over in them is found by its record, and named."""

import io
import re
import struct
from collections.abc import Iterator

import anydoc
import olefile
import python_calamine

from . import mail, office
from .decoding import decode
from .job import Job, locked, unsupported

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

_MARGINS = "Headers and footers were left out"
_COMMENTS = "Comments were left out"
_EMBEDDED = "Embedded files were left out"
_SHIFTS = "Superscripts and subscripts appear as ordinary text"
_HIDDEN = "Hidden rows or columns were left out"

_RTF_REMARKS = {
    _MARGINS: rb"\{\\(?:header|footer)[lrf]?\b",
    _COMMENTS: rb"\\annotation\b",
    _EMBEDDED: rb"\\objdata\b",
    _SHIFTS: rb"\\su(?:per|b)(?:\\\w+)* \s*[-\d]",
    office.TRACKED_CHANGES: rb"\\deleted\b",
}
# Offsets in a DOC's header of the lengths of its stories. An empty story has a few paragraph marks.
_DOC_STORIES = {_MARGINS: (0x54, 16), _COMMENTS: (0x5C, 0), "Text boxes may have been left out": (0x64, 0)}
_DOC_SHIFT = re.compile(rb"\x48\x2a[\x01\x02]")
_PPT_REMARKS = {
    _COMMENTS: rb"\x0f\0\xe0\x2e",
    _EMBEDDED: rb"\x0f\0\xcc\x0f",
    _MARGINS: rb"[\x10\x20]\0\xba\x0f",
}
_XLS_HIDDEN_BITS = {0x208: (12, 0x20), 0x7D: (8, 1)}
"""In the records of a row and of some columns, the byte and the bit that hide them."""
_XLS_REMARKS = {0x1C: _COMMENTS, 0xEC: "Any charts, pictures and text boxes were left out"}
_XLS_MARGINS = (0x14, 0x15)


def convert_rtf(job: Job) -> str:
    job.format = "rtf"
    if title := re.search(rb"\{\\title ([^{}]*)\}", job.data):
        job.title = anydoc.to_markdown_bytes(rb"{\rtf1 " + title[1] + b"}", "rtf", ocr="reject")
    _warn_of_matches(job, _RTF_REMARKS, job.data)
    return _with_pictures(job, "rtf")


def convert_ole(job: Job) -> str:
    with olefile.OleFileIO(io.BytesIO(job.data)) as storage:
        if storage.exists("EncryptedPackage") or storage.exists("EncryptedSummary"):
            raise locked()
        if storage.exists("__properties_version1.0"):
            return mail.convert_outlook(job, storage)
        job.title = _title(storage)
        if storage.exists("WordDocument"):
            job.format = "doc"
            markdown = _with_pictures(job, "doc")
            _warn_of_doc(job, storage)
        elif storage.exists("PowerPoint Document"):
            job.format = "ppt"
            markdown = _with_pictures(job, "ppt")
            stream = storage.openstream("PowerPoint Document").read()
            _warn_of_matches(job, _PPT_REMARKS, stream)
        elif name := next(filter(storage.exists, ("Workbook", "Book")), None):
            job.format = "xls"
            markdown = workbook(job)
            for remark in _xls_remarks(storage.openstream(name).read()):
                job.warn(remark)
        else:
            raise unsupported("an OLE file that is not from Word, PowerPoint, Excel or Outlook")
    return markdown


def workbook(job: Job) -> str:
    try:
        source = io.BytesIO(job.data)
        sheets = python_calamine.CalamineWorkbook.from_filelike(source).sheets_metadata
    except python_calamine.CalamineError:
        job.warn("The list of sheets could not be read, so any hidden ones were left out unnamed")
        sheets = []
    shown = [sheet for sheet in sheets if sheet.visible == python_calamine.SheetVisibleEnum.Visible]
    job.warn_of("Hidden sheets were left out", (sheet.name for sheet in sheets if sheet not in shown))
    names = [sheet.name for sheet in shown if sheet.typ == python_calamine.SheetTypeEnum.WorkSheet]
    return office.sheets(job, job.data, "xlsx", names)


def _title(storage: olefile.OleFileIO) -> str | None:
    if not storage.exists(stream := "\x05SummaryInformation"):
        return None
    properties = storage.getproperties(stream)
    title, code_page = properties.get(2), properties.get(1) or 1252
    if isinstance(title, bytes):
        return decode(title, "utf-8" if code_page % 2**16 == 65001 else f"cp{code_page}")[1]
    return title if isinstance(title, str) else None


def _with_pictures(job: Job, format: anydoc.Format) -> str:
    markdown = office.to_markdown(job.data, format)
    assets = anydoc.to_document(job.data, format).assets
    pictures = [asset for asset in assets if asset.media_type.startswith("image/")]
    return office.with_pictures(job, markdown, len(pictures), lambda: (asset.data for asset in pictures))


def _warn_of_matches(job: Job, patterns: dict[str, bytes], data: bytes) -> None:
    for remark, pattern in patterns.items():
        if re.search(pattern, data):
            job.warn(remark)


def _warn_of_doc(job: Job, storage: olefile.OleFileIO) -> None:
    stream = storage.openstream("WordDocument").read()
    for remark, (offset, empty_length) in _DOC_STORIES.items():
        if struct.unpack_from("<I", stream, offset)[0] > empty_length:
            job.warn(remark)
    if _DOC_SHIFT.search(stream):
        job.warn(_SHIFTS)
    if any(path[0] == "ObjectPool" for path in storage.listdir()):
        job.warn(_EMBEDDED)


def _xls_remarks(stream: bytes) -> Iterator[str]:
    at = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        at += 4
        if kind in _XLS_HIDDEN_BITS:
            offset, bit = _XLS_HIDDEN_BITS[kind]
            if any(byte & bit for byte in stream[at : at + size][offset : offset + 1]):
                yield _HIDDEN
        elif kind in _XLS_REMARKS:
            yield _XLS_REMARKS[kind]
        elif kind in _XLS_MARGINS and size > 3:
            yield _MARGINS
        at += size
