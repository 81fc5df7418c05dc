"""Numbers as a spreadsheet displays them."""

import io
import re
import zipfile
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

import anydoc

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_NAMESPACES = f'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="{_OFFICE}"'
_FENCE = '<c t="str"><v>x</v></c>'
_ROW_CELLS = 1_000
_MAX_REMEMBERED = 100_000
_GENERAL_CODES = ("general", "@")

Styled = tuple[int, str]
"""A cell's index into the workbook's styles, and its value as stored."""


class NumberFormats:
    """anydoc knows Excel's format language, but holds a whole sheet in memory and offers no formatter.

    So the distinct values of each batch of rows are written as a small workbook, which anydoc reads.
    """

    def __init__(self, styles: Element, date1904: bool) -> None:
        custom = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = {int(entry.get("numFmtId", 0)): entry.get("formatCode", "") for entry in custom}
        self._ids = [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")]
        self._codes = codes
        self._date1904 = date1904
        self.displayed: dict[Styled, str] = {}

    def is_general(self, style: int) -> bool:
        id = self._ids[style] if style < len(self._ids) else 0
        return self._codes[id].lower() in _GENERAL_CODES if id in self._codes else id in (0, 49)

    def learn(self, values: list[Styled]) -> None:
        """Afterwards `displayed` has these values, and may have lost others."""
        if len(self.displayed) > _MAX_REMEMBERED:
            self.displayed.clear()
        markdown = anydoc.to_markdown_bytes(self._workbook(values), "xlsx", ocr="reject")
        rows = (
            row[len("| x | ") : row.rindex(" | x |")] for row in markdown.splitlines() if row[:6] == "| x | "
        )
        texts = " | ".join(rows).split(" | ")
        if "\\" in markdown:
            texts = [re.sub(r"\\(.)", r"\1", text) for text in texts]
        self.displayed.update(zip(values, texts, strict=True))

    def _workbook(self, values: list[Styled]) -> bytes:
        """Each row is fenced by `x`, so that values displayed as nothing keep their places."""
        styles = {style: index for index, style in enumerate({style for style, _ in values})}
        ids = [self._ids[style] if style < len(self._ids) else 0 for style in styles]
        cells = [f'<c s="{styles[style]}"><v>{value}</v></c>' for style, value in values]
        rows = ("".join(cells[at : at + _ROW_CELLS]) for at in range(0, len(cells), _ROW_CELLS))
        data = "".join(f"<row>{_FENCE}{row}{_FENCE}</row>" for row in rows)
        custom = self._codes.keys() & ids
        codes = "".join(f'<numFmt numFmtId="{id}" formatCode={quoteattr(self._codes[id])}/>' for id in custom)
        formats = "".join(f'<xf numFmtId="{id}"/>' for id in ids)
        parts = {
            "xl/workbook.xml": f'<workbook {_NAMESPACES}><workbookPr date1904="{self._date1904:d}"/>'
            '<sheets><sheet name="s" r:id="s"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": "<Relationships "
            'xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
            f'<Relationship Id="s" Type="{_OFFICE}/worksheet" Target="s.xml"/></Relationships>',
            "xl/styles.xml": f"<styleSheet {_NAMESPACES}><numFmts>{codes}</numFmts>"
            f"<cellXfs>{formats}</cellXfs></styleSheet>",
            "xl/s.xml": f"<worksheet {_NAMESPACES}><sheetData>{data}</sheetData></worksheet>",
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        return buffer.getvalue()
