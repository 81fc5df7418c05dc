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
_MIN_SHARE = 0.7
# On a tie the earlier wins: commas are common inside the cells of the others.
_SEPARATORS = "\t;|,"


def separator(text: str, *, expected: bool) -> str | None:
    """What divides the columns, if the text is a table. Text not `expected` to be one must be regular."""
    if declared := _DECLARATION.match(text):
        return declared[1]
    sample = text[:_SAMPLE_CHARACTERS]
    scores = {mark: _regularity(sample, mark, expected) for mark in _SEPARATORS if mark in sample}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] else None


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
        cells = line.split(mark) if line.count('"') % 2 else next(_read(line, mark), [])
        yield [cell.strip() for cell in cells]


def _regularity(sample: str, mark: str, expected: bool) -> float:
    """About the share of rows that have the usual number of columns, or zero if this is no table."""
    rows = [row for row in islice(_read(sample, mark), _SAMPLE_ROWS) if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    titles = next(index for index, row in enumerate(rows) if len(row) > 1)
    share = count / (len(rows) - titles * (titles <= count))
    # Prose puts a space after its punctuation. Code and Markdown keep theirs at the ends of lines.
    spaced = mark != "\t" and sample.count(f"{mark} ") * 2 > sample.count(mark)
    if expected:
        is_table = share > _MIN_SHARE or not spaced
    else:
        filled = sum(sum(map(bool, row)) > 1 for row in rows) >= max(2, len(rows) / 2)
        is_table = share > _MIN_SHARE and filled and "|--" not in sample
        is_table = is_table and (not spaced or (len(rows) > 3 and mark != "|" and _is_terse(sample, mark)))
    # A wrong separator leaves the quotation marks of quoted cells in the text.
    leftovers = sum(any(cell.endswith('"') or ',"' in cell for cell in row) for row in rows)
    return is_table * (count / len(rows) * (1 - leftovers / len(rows) / 2) + min(width, 50) / 1000)


def _is_terse(sample: str, mark: str) -> bool:
    cell_length = len(sample) / (sample.count(mark) + sample.count("\n") + 1)
    return cell_length < 12 and not re.search(r"[.!?:{()]\r?$", sample, re.MULTILINE)
