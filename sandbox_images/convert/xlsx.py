"""XLSX workbooks: their sheets, and what is attached to each."""

import re
from html import unescape

from . import grid, markup
from .job import Job, corrupt
from .number_formats import NumberFormats
from .package import Package, attribute, text_of
from .xlsx_cells import Cells, column_index, shared_strings

_HYPERLINK = re.compile(r"<hyperlink\b([^>]*)>")
_MARGIN_TEXT = re.compile(r"<(?:odd|even|first)(?:Header|Footer)\b[^>]*>([^<]+)")
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[\w+-]{6}|\d+|[A-Z])')


def convert(job: Job, package: Package, main: str) -> str:
    workbook, parts = package.xml(main), package.relations(main)
    strings = [
        text for part in package.related(main, "sharedStrings") for text in shared_strings(package, part)
    ]
    styles = package.xml(next(iter(package.related(main, "styles")), ""))
    date1904 = any(entry.get("date1904") in ("1", "true") for entry in workbook.iterfind("{*}workbookPr"))
    formats = NumberFormats(styles, date1904)
    sheets = workbook.findall("{*}sheets/{*}sheet")
    remarks: dict[str, list[str]] = {}
    sections = []
    for done, sheet in enumerate(sheets):
        job.progress(done, len(sheets), "sheets")
        name, relation = sheet.get("name", ""), parts.get(attribute(sheet, "id"))
        if sheet.get("state") in ("hidden", "veryHidden"):
            found = ["Hidden sheets were left out"]
        elif relation is None or relation.target not in package:
            raise corrupt(f"the sheet {name!r} is missing")
        elif relation.kind != "worksheet":
            found = ["Chart and macro sheets were left out"]
        else:
            body, found = _sheet(package, relation.target, Cells(strings, formats))
            sections.append((f"## {markup.line(name)}", body))
        for remark in found:
            remarks.setdefault(remark, []).append(name)
    for remark, names in remarks.items():
        job.warn_of(remark, names)
    if not any(body for _, body in sections):
        return ""
    return markup.blocks(*(part for section in sections for part in section))


def _sheet(package: Package, part: str, cells: Cells) -> tuple[str, list[str]]:
    cells.read(package, part)
    _add_links(package, part, cells)
    comments = (
        f"{comment.get('ref')}: {text_of(comment)}"
        for target in package.related(part, "comments")
        for comment in package.xml(target).iterfind(".//{*}comment")
    )
    drawings = package.related(part, "drawing")
    boxes = (text_of(box) for target in drawings for box in package.xml(target).iterfind(".//{*}txBody"))
    margins = (_MARGIN_CODE.sub(" ", unescape(text)) for text in _MARGIN_TEXT.findall(cells.after_rows))
    markdown = markup.blocks(
        grid.table(cells.rows),
        markup.section("Text boxes", boxes, 3),
        markup.section("Comments", comments, 3),
        markup.margins(margins, 3),
    )
    remarks = {
        "Hidden rows or columns are included in sheets": cells.has_hidden,
        "Formulas that were never calculated are shown as written in sheets": cells.has_uncalculated,
        "Charts were left out of sheets": any(package.related(target, "chart") for target in drawings),
    }
    return markdown, [remark for remark, applies in remarks.items() if applies]


def _add_links(package: Package, part: str, cells: Cells) -> None:
    links = _HYPERLINK.findall(cells.after_rows)
    if not links:
        return
    relations = package.relations(part)
    numbers = (re.search(r'\br="(\d+)"', tag) for tag in cells.row_tags)
    rows = {number[1] if number else str(index + 1): index for index, number in enumerate(numbers)}
    for attributes in links:
        place, id = re.search(r'\bref="([A-Z]+)(\d+)', attributes), re.search(r':id="([^"]*)', attributes)
        if place and id and place[2] in rows and id[1] in relations:
            row, column = cells.rows[rows[place[2]]].split(grid.CELL), column_index(place[1])
            if column < len(row) and row[column]:
                row[column] = grid.link(row[column], relations[id[1]].target)
                cells.rows[rows[place[2]]] = grid.CELL.join(row)
