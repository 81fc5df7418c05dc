"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from . import grid
from .job import Job

csv.field_size_limit(2**31 - 1)

_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 200_000
_SAMPLE_ROWS = 200
# On a tie the earlier wins: commas are common inside the cells of the others.
_SEPARATORS = "\t;|,"


def separator(text: str, *, expected: bool) -> str | None:
    """What divides the columns, if the text is a table. Text not `expected` to be one must be regular."""
    if declared := _DECLARATION.match(text):
        return declared[1]
    sample = text[:_SAMPLE_CHARACTERS]
    scores = {mark: _regularity(sample, mark, expected) for mark in _SEPARATORS if mark in sample}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] > (0 if expected else 0.7) else None


def convert(job: Job, text: str, mark: str) -> str:
    if declared := _DECLARATION.match(text):
        text = text[declared.end() :]
    text = grid.without_reserved(text)
    try:
        rows = [grid.CELL.join(map(str.strip, row)) for row in _read(text, mark, strict=True)]
    except csv.Error:
        rows = [grid.CELL.join(row) for row in _line_by_line(text, mark)]
        job.warn("Quotation marks are unbalanced, so each line was read as one row")
    return grid.table(rows)


def _read(text: str, mark: str, *, strict: bool = False) -> Iterator[list[str]]:
    # `StringIO` would hold four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    return csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=strict)


def _line_by_line(text: str, mark: str) -> Iterator[list[str]]:
    """A stray quotation mark would otherwise swallow every row after it."""
    for line in text.splitlines():
        quoting = csv.QUOTE_NONE if line.count('"') % 2 else csv.QUOTE_MINIMAL
        for row in csv.reader([line], delimiter=mark, skipinitialspace=True, quoting=quoting):
            yield [cell.strip() for cell in row]


def _regularity(sample: str, mark: str, expected: bool) -> float:
    """The share of rows that have the usual number of columns."""
    rows = [row for row in islice(_read(sample, mark), _SAMPLE_ROWS) if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or not (expected or _looks_like_data(sample, mark, rows)):
        return 0
    width, count = widths.most_common(1)[0]
    # A wrong separator leaves the quotation marks of quoted cells in the text.
    leftovers = sum(any(cell.endswith('"') or ',"' in cell for cell in row) for row in rows)
    first_wide = next(index for index, row in enumerate(rows) if len(row) > 1)
    titles = first_wide if first_wide <= count and not expected else 0
    return count / (len(rows) - titles) * (1 - leftovers / len(rows) / 2) + min(width, 50) / 1000


def _looks_like_data(sample: str, mark: str, rows: list[list[str]]) -> bool:
    """Prose puts a space after its punctuation, and code and Markdown keep theirs at the ends of lines."""
    filled = sum(sum(map(bool, row)) > 1 for row in rows)
    spaced = mark != "\t" and sample.count(f"{mark} ") * 2 > sample.count(mark)
    short = len(sample) / (sample.count(mark) + sample.count("\n") + 1) < 12
    tidy = short and len(rows) > 3 and mark != "|" and not re.search(r"[.!?:{()]\r?$", sample, re.MULTILINE)
    return filled >= max(2, len(rows) / 2) and (not spaced or tidy) and "|--" not in sample
