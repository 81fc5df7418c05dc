"""Turns a request into one splice of a file's bytes, so that nothing outside the splice can change."""

import codecs
from io import BytesIO
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

from ..channel import Failure

MAX_VIEW_CHARACTERS = 30_000
MAX_NAMED_MATCHES = 20


class Splice(NamedTuple):
    at: int
    removed: bytes
    added: bytes

    def apply(self, content: bytes) -> bytes:
        whole = memoryview(content)
        return b"".join((whole[: self.at], self.added, whole[self.at + len(self.removed) :]))


def replacement(content: bytes, old: bytes, new: bytes) -> Splice:
    """A newline in `old` matches either line ending, unless `old` spells out a carriage return."""
    if b"\r" in old:
        return Splice(_only_match(content, old), old, new)
    plain, new = content.replace(b"\r\n", b"\n"), new.replace(b"\r\n", b"\n") if b"\r\n" in content else new
    start = _only_match(plain, old)
    # What old and new share is left alone, which keeps each line's ending in a file that mixes them.
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    at, end = (_offset(content, plain, index) for index in (start + head, start + len(old) - tail))
    return Splice(at, content[at:end], new[head : len(new) - tail].replace(b"\n", _ending(content, at)))


def insertion(content: bytes, after_line: int, text: bytes) -> Splice:
    if after_line > (lines := count_lines(content)):
        raise Failure("invalid_arguments", f"'insert_line' must be from 0 to {lines}, the file's last line")
    at = _line_start(content, after_line)
    text = text.replace(b"\r\n", b"\n")
    if after_line and after_line == lines and not content.endswith(b"\n"):
        text = b"\n" + text
    elif not text.endswith(b"\n"):
        text += b"\n"
    if at == 0 and content.startswith(codecs.BOM_UTF8):
        at = len(codecs.BOM_UTF8)
    return Splice(at, b"", text.replace(b"\n", _ending(content, max(at - 1, 0))))


def count_lines(content: bytes) -> int:
    return content.count(b"\n") + (content[-1:] not in (b"", b"\n"))


def line_of(content: bytes, index: int) -> int:
    return content.count(b"\n", 0, index) + 1


def numbered(content: bytes, first: int, last: int) -> str:
    shown: list[str] = []
    room = MAX_VIEW_CHARACTERS
    for number, line in enumerate(islice(BytesIO(content), first - 1, last), first):
        text = line[: 4 * MAX_VIEW_CHARACTERS].decode("utf-8-sig" if number == 1 else "utf-8", "replace")
        row = f"{number}: " + text.removesuffix("\n").removesuffix("\r")
        room -= len(row) + 1
        if room < 0 and shown:
            shown.append(f"[Truncated. Pass view_range [{number}, {last}] for the rest]")
            break
        cut = " [The rest of this line is left out. Read it with bash]" if room < -1 else ""
        shown.append(row[:MAX_VIEW_CHARACTERS] + cut)
    return "\n".join(shown)


def _shared(one: bytes, other: bytes) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _line_start(content: bytes, lines_before: int) -> int:
    return sum(map(len, islice(BytesIO(content), lines_before)))


def _offset(content: bytes, plain: bytes, index: int) -> int:
    """Where an index into `plain`, which is `content` with LF for CR LF, falls in `content`."""
    if len(plain) == len(content):
        return index
    column = index - plain.rfind(b"\n", 0, index) - 1
    return _line_start(content, plain.count(b"\n", 0, index)) + column


def _ending(content: bytes, index: int) -> bytes:
    """How the line at `index` ends or, if it does not, the line before."""
    end = content.find(b"\n", index)
    end = content.rfind(b"\n") if end < 0 else end
    return b"\r\n" if end > 0 and content[end - 1 : end] == b"\r" else b"\n"


def _only_match(content: bytes, old: bytes) -> int:
    matches: list[int] = []
    while len(matches) <= MAX_NAMED_MATCHES:
        if (index := content.find(old, matches[-1] + 1 if matches else 0)) < 0:
            break
        matches.append(index)
    if not matches:
        raise Failure("no_match", f"'old_str' was not found, so nothing changed. {_near_miss(content, old)}")
    if len(matches) > 1:
        lines = ", ".join(str(line_of(content, index)) for index in matches[:MAX_NAMED_MATCHES])
        more = " and more" if len(matches) > MAX_NAMED_MATCHES else ""
        raise Failure(
            "ambiguous_match",
            f"'old_str' occurs more than once, on lines {lines}{more}, so nothing changed. "
            "Include enough of the text around it to make it unique",
        )
    return matches[0]


def _near_miss(content: bytes, old: bytes) -> str:
    squeezed, wanted = (text.translate(None, b" \t\r") for text in (content, old.strip()))
    if wanted and (index := squeezed.find(wanted)) >= 0:
        line = line_of(squeezed, index)
        actual = b"".join(islice(BytesIO(content), line - 1, line + wanted.count(b"\n")))
        return (
            f"The text at line {line} differs from it only in whitespace (tabs, spaces or line endings): "
            f"{actual[:2000].decode(errors='replace')!r}"
        )
    if "\N{REPLACEMENT CHARACTER}".encode() in old:
        return "U+FFFD in a view stands for bytes that are not UTF-8. Match the text on one side of it"
    return "View the file and copy the text exactly, without the line numbers"
