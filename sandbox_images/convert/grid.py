"""Rows of cells as a Markdown table.

A row is one string with `CELL` between its cells. That takes a fraction of the memory of a list, and lets
thousands of rows be escaped in one pass.
"""

import re
from collections.abc import Iterator

from . import markup
from .job import MAX_MARKDOWN_BYTES, too_large

CELL, _ROW, _LINK_OPEN, _LINK_CLOSE = _RESERVED = ("\x01", "\x02", "\x03", "\x04")
_BLANK = f"{CELL} \t\r\n"
_LINE_BREAK = re.compile(r"\r\n?|\n")
_BATCH_ROWS = 5_000
_MAX_TITLE_ROWS = 10


def without_reserved(text: str) -> str:
    for character in _RESERVED:
        text = text.replace(character, " ")
    return text


def link(text: str, url: str) -> str:
    return f"{_LINK_OPEN}{text}{_LINK_CLOSE}{markup.destination(url)})"


def table(rows: list[str]) -> str:
    """Empty rows and columns are dropped, and titles above the header become paragraphs.

    `rows` is emptied on the way, so that a large table is never in memory twice.
    """
    rows[:] = [row for row in rows if row.strip(_BLANK)]
    if not rows:
        return ""
    start = _header_index(rows)
    titles = [_with_links(markup.line(row.replace(CELL, " "))) for row in rows[:start]]
    rows[:] = _rectangle(rows[start:])
    return markup.blocks(*titles, "\n".join(_lines(rows)))


def _header_index(rows: list[str]) -> int:
    """A title is a lone cell above wider rows, or a label and its value above much wider ones."""
    spans = [row.strip(_BLANK).count(CELL) + 1 for row in rows[: _MAX_TITLE_ROWS + 1]]
    title_span = 2 if max(spans) > 4 else 1
    for index, span in enumerate(spans):
        if span > title_span:
            # In a narrow table, a lone cell over a later column is that column's name.
            names_a_column = (
                index and span < 4 and _first_column(rows[index - 1]) > _first_column(rows[index])
            )
            return index - 1 if names_a_column else index
    return 0


def _first_column(row: str) -> int:
    return row.count(CELL, 0, len(row) - len(row.lstrip(_BLANK)))


def _rectangle(rows: list[str]) -> list[str]:
    width = max(row.count(CELL) for row in rows) + 1
    used: set[int] = set()
    for row in rows:
        used.update(column for column, cell in enumerate(row.split(CELL)) if cell.strip())
        if len(used) == width:
            break
    if len(used) * len(rows) * len(" | ") > MAX_MARKDOWN_BYTES:
        raise too_large(f"a table has {len(rows):,} rows of {len(used):,} columns")
    if len(used) == width:
        return [row + CELL * (width - 1 - row.count(CELL)) for row in rows]
    columns = sorted(used)
    split = (row.split(CELL) for row in rows)
    return [CELL.join([cells[at] if at < len(cells) else "" for at in columns]) for cells in split]


def _lines(rows: list[str]) -> Iterator[str]:
    yield _render(rows[:1])
    yield "|" + " --- |" * (rows[0].count(CELL) + 1)
    rows[:] = rows[:0:-1]
    while batch := rows[: -_BATCH_ROWS - 1 : -1]:
        del rows[-_BATCH_ROWS:]
        yield _render(batch)


def _render(rows: list[str]) -> str:
    text = _with_links(markup.escape(_ROW.join(rows)))
    if "\n" in text or "\r" in text:
        text = _LINE_BREAK.sub("<br>", text)
    return "| " + text.replace(CELL, " | ").replace(_ROW, " |\n| ") + " |"


def _with_links(text: str) -> str:
    return text.replace(_LINK_OPEN, "[").replace(_LINK_CLOSE, "](")
