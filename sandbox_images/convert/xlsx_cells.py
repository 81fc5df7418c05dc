"""The cells of a worksheet, streamed.

An XML parser calls back several times for each cell, which in Python takes seconds for a large sheet. So
patterns match the forms that nearly every cell takes, and the parser gets only the cells that are left.
"""

import io
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from html import unescape
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from . import grid, markup
from .job import MAX_MARKDOWN_BYTES, corrupt, too_large
from .number_formats import NumberFormats, Styled
from .package import MAX_PART_BYTES, Package

_CHUNK_CHARACTERS = 2**20
_MAX_COLUMNS = 16_384
_ROOT_PREFIX = re.compile(r"<(\w+:)(?:worksheet|sst)\b")
_TEXT = r'<t(?: xml:space="preserve")?>([^<]++)</t>'
_SHARED_STRING = re.compile(rf"<si\s*(?:/>|>(?:{_TEXT}</si>|(.*?)</si>))", re.DOTALL)
_CELL = re.compile(
    r'<c(?: r="([A-Z]++)\d++"|(?=[\s/>]))([^>]*+)>'
    rf"(?:(?:<f[^>]*+>(?:[^<]*+</f>)?)?<v>([^<]++)</v></c>|<is>{_TEXT}</is></c>|(?<=/>)|(.*?)</c>)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*["']([^"']*)""")
_ENCODED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")
_HIDDEN = re.compile(r"""hidden=["'](?:1|true)""")


def shared_strings(package: Package, part: str) -> list[str]:
    return [
        _decoded(unescape(simple) if simple else _rich_text(ElementTree.fromstring(f"<si>{rich}</si>")))
        for chunk in _chunks(package, part, "</si>")
        for simple, rich in _SHARED_STRING.findall(chunk)
    ]


@cache
def column_index(letters: str) -> int:
    index = 0
    for letter in letters:
        index = index * 26 + ord(letter) - ord("A") + 1
    if not 0 < index <= _MAX_COLUMNS:
        raise corrupt(f"no sheet has a column {letters[:10]!r}")
    return index - 1


class Cells:
    def __init__(self, strings: list[str], formats: NumberFormats) -> None:
        self.rows: list[str] = []
        self.row_tags: list[str] = []
        self.after_rows = ""
        """The XML that follows the last row."""
        self.has_hidden = False
        self.has_uncalculated = False
        self._strings = strings
        self._formats = formats
        self._describe = lru_cache(maxsize=4096)(self._describe_uncached)
        self._unformatted: list[tuple[list[str], int, Styled]] = []

    def read(self, package: Package, part: str) -> None:
        size = 0
        for chunk in _chunks(package, part, "</row>"):
            self.has_hidden = self.has_hidden or bool(_HIDDEN.search(chunk))
            *sources, self.after_rows = chunk.split("</row>")
            rows = [self._row(source) for source in sources]
            self._format()
            self.row_tags += [
                source[(at := source.rfind("<row")) : source.find(">", at)] for source in sources
            ]
            for cells in rows:
                self.rows.append(row := grid.CELL.join(cells))
                if (size := size + len(row)) > MAX_MARKDOWN_BYTES:
                    raise too_large(f"a sheet has more than {MAX_MARKDOWN_BYTES >> 20} MB of text")
        if not self.after_rows.rstrip().endswith(("</worksheet>", "/>")) or "<c " in self.after_rows:
            raise corrupt(f"{part} ends early")

    def _row(self, source: str) -> list[str]:
        cells: list[str] = []
        describe, displayed = self._describe, self._formats.displayed
        for letters, attributes, value, text, other in _CELL.findall(source):
            kind, style, late_letters = describe(attributes)
            if other:
                value, text = self._parse(other, kind)
            letters = letters or late_letters
            if letters and not (value or text):
                continue
            if letters and (gap := column_index(letters) - len(cells)) > 0:
                cells += [""] * gap
            if not value:
                cells.append(_decoded(text if other or "&" not in text else unescape(text)))
            elif kind == "s":
                cells.append(self._strings[int(value)])
            elif kind == "general" and len(value) < 16 and value.isdigit():
                cells.append(value)
            elif kind == "general" and "e" not in (text := f"{float(value):.15g}"):
                cells.append(text)
            elif kind in ("general", "n"):
                if (text := displayed.get((style, value))) is None:
                    self._unformatted.append((cells, len(cells), (style, value)))
                cells.append(text or "")
            elif kind == "b":
                cells.append("TRUE" if value in ("1", "true") else "FALSE")
            else:
                cells.append(_decoded(value if other else unescape(value)))
        return cells

    def _describe_uncached(self, attributes: str) -> tuple[str, int, str]:
        """A cell's type, its style, and its column if that was not its first attribute."""
        found = dict(_ATTRIBUTE.findall(attributes))
        kind, style = found.get("t", "n"), int(found.get("s") or 0)
        general = kind == "n" and self._formats.is_general(style)
        return "general" if general else kind, style, found.get("r", "").rstrip("0123456789")

    def _parse(self, content: str, kind: str) -> tuple[str, str]:
        cell = ElementTree.fromstring(f"<c>{content}</c>")
        value, formula, inline = cell.findtext("v"), cell.findtext("f"), cell.find("is")
        if inline is not None:
            return "", _rich_text(inline)
        if formula is not None and (value is None or (not value and kind != "str")):
            self.has_uncalculated = True
            return "", f"={formula}"
        return value or "", ""

    def _format(self) -> None:
        if self._unformatted:
            self._formats.learn(list({styled: None for _, _, styled in self._unformatted}))
            for cells, column, styled in self._unformatted:
                cells[column] = self._formats.displayed[styled]
            self._unformatted.clear()


def _chunks(package: Package, part: str, closing: str) -> Iterator[str]:
    """The part without a namespace prefix, cut only after `closing`."""
    with package.open(part) as raw:
        text = io.TextIOWrapper(raw, "utf-16" if raw.read(2) in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
        raw.seek(0)
        rest, prefix = "", None
        while more := text.read(max(_CHUNK_CHARACTERS, len(rest))):
            rest += more
            if prefix is None:
                prefix = root[1] if (root := _ROOT_PREFIX.search(rest, 0, 2000)) else ""
            if prefix:
                rest = rest.replace(f"<{prefix}", "<").replace(f"</{prefix}", "</")
            whole, found, rest = rest.rpartition(closing)
            yield whole + found
            if len(rest) > MAX_PART_BYTES:
                raise too_large(f"one element of {part} expands to more than {MAX_PART_BYTES >> 20} MB")
        yield rest


def _rich_text(item: Element) -> str:
    pieces = [item.findtext("t", "")]
    for run in item.iterfind("r"):
        shift = run.find("rPr/vertAlign")
        text, position = run.findtext("t", ""), "baseline" if shift is None else shift.get("val")
        pieces.append(text if position == "baseline" else markup.shifted(text, position == "superscript"))
    return "".join(pieces)


def _decoded(text: str) -> str:
    if "_x" in text:
        return grid.without_reserved(_ENCODED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text))
    return text
