"""What all the formats that anydoc reads have in common."""

import io
import re
from collections.abc import Callable, Iterable

import anydoc
import python_calamine

from . import grid, markup, ocr
from .job import Job, Refusal, corrupt, locked, too_large, unsupported

TRACKED_CHANGES = "Tracked changes are shown as accepted, so deleted text was left out"
_CAPTION_CHARACTERS = 100
"""A document with less text than this is a wrapper for its pictures."""


def to_markdown(data: bytes, format: anydoc.Format) -> str:
    try:
        # Any other `ocr` would upload the file.
        markdown: str = anydoc.to_markdown_bytes(data, format, ocr="reject")
    except anydoc.EncryptedError:
        raise locked() from None
    except anydoc.ResourceLimitError as error:
        raise too_large(str(error)) from None
    except anydoc.UnsupportedError as error:
        raise unsupported(f"a variant that cannot be read ({error})") from None
    except anydoc.ConvertError as error:
        raise corrupt(error) from None
    return markdown


def with_pictures(job: Job, markdown: str, count: int, load: Callable[[], Iterable[bytes]]) -> str:
    if not count:
        return markdown
    texts = []
    if job.ocr and len(markdown) < _CAPTION_CHARACTERS:
        for done, picture in enumerate(load()):
            job.progress(done, count, "pictures")
            if ocr.picture_format(picture) and (text := ocr.read(job, picture)):
                texts.append(markup.escape(text))
    if texts:
        job.warn(f"Pictures read by OCR, which can mistake characters: {len(texts)}")
    if len(texts) < count:
        job.warn(f"Pictures left out, except for any alternative text: {count - len(texts)}")
    return markup.blocks(markdown, *texts)


def with_asides(markdown: str, comments: Iterable[str], margins: Iterable[str]) -> str:
    return markup.blocks(markdown, markup.section("Comments", comments), markup.margins(margins))


def sheets(job: Job, data: bytes, format: anydoc.Format, names: list[str]) -> str:
    """The sheets with these names, of a workbook that is not XLSX."""
    try:
        markdown = to_markdown(data, format)
    except Refusal as refusal:
        if refusal.code != "too_large" or not re.search("max_xml_nodes|max_grid_slots", str(refusal)):
            raise
        job.warn("The workbook is too large to format, so values are as stored. XLSX has no such limit")
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        return markup.blocks(*(_stored_values(workbook.get_sheet_by_name(name)) for name in names))
    if len(names) == 1 and markdown.strip():
        return markup.blocks(f"## {markup.line(names[0])}", markdown)
    return markdown


def _stored_values(sheet: python_calamine.CalamineSheet) -> str:
    def text(value: object) -> str:
        return f"{value:.15g}" if isinstance(value, float) else grid.without_reserved(str(value))

    rows = [grid.CELL.join(map(text, row)) for row in sheet.to_python()]
    return markup.blocks(f"## {markup.line(sheet.name)}", grid.table(rows))
