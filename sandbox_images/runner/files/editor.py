"""The commands of `str_replace_editor`."""

import codecs
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ..channel import Failure
from .history import Edit, History, fingerprint
from .listing import entries
from .paths import Target
from .splices import Splice, count_lines, insertion, line_of, numbered, replacement

MAX_FILE_BYTES = 32 * 1024**2
MAX_TREE_ENTRIES = 1000
CONTEXT_LINES = 3

_one_at_a_time = threading.Lock()


def edit(target: Target, command: str, **parameters: Any) -> str:
    with _one_at_a_time:
        return _COMMANDS[command](target, **parameters)


def _view(target: Target, view_range: list[int], depth: int) -> str:
    if (status := target.status()) and stat.S_ISDIR(status.st_mode):
        rows = list(islice(_tree(target, depth), MAX_TREE_ENTRIES + 1))
        if len(rows) > MAX_TREE_ENTRIES:
            rows[-1] = "[Truncated. View a folder inside this one]"
        return "\n".join(rows) or "[The folder is empty]"
    content = _load(target)
    if b"\0" in content[:8192]:
        raise Failure(
            "not_text", f"{target.path!r} is binary. Try document_to_markdown, or file.read as base64"
        )
    lines = count_lines(content)
    first, last = view_range
    if first > max(lines, 1):
        raise Failure("invalid_arguments", f"'view_range' starts past the file's last line, {lines}")
    return numbered(content, first, lines if last == -1 else min(last, lines)) or "[The file is empty]"


def _tree(target: Target, depth: int) -> Iterator[str]:
    for entry in entries(target)["entries"]:
        yield entry["path"] + "/" * entry["is_dir"]
        is_noise = entry["name"].startswith(".") or entry["name"] in ("node_modules", "__pycache__")
        if entry["is_dir"] and depth > 1 and not is_noise:
            with suppress(OSError):
                yield from _tree(Target(entry["path"], target.root, follow=False), depth - 1)


def _create(target: Target, file_text: str) -> str:
    if target.status():
        message = f"{target.path!r} already exists. Edit it with str_replace, or overwrite it with file.write"
        raise Failure("already_exists", message)
    content = file_text.encode()
    target.replace([content])
    return f"Created {target.path}" + _record(target, Edit(0, len(content), None, fingerprint(content)))


def _str_replace(target: Target, old_str: str, new_str: str) -> str:
    content = _load(target)
    return _apply(target, content, replacement(content, old_str.encode(), new_str.encode()))


def _insert(target: Target, insert_line: int, new_str: str) -> str:
    content = _load(target)
    return _apply(target, content, insertion(content, insert_line, new_str.encode()))


def _undo(target: Target) -> str:
    history = History(target)
    if not (edits := history.load()):
        raise Failure("nothing_to_undo", f"{target.path!r} has no edit to undo")
    content, last = _load(target), edits.pop()
    if fingerprint(content) != last.result:
        raise Failure(
            "file_changed",
            f"{target.path!r} was changed by something else since that edit, and undoing it could lose "
            "that change. Use str_replace instead",
        )
    if last.removed is None:
        target.remove()
    else:
        added = content[last.at : last.at + last.added_bytes]
        target.replace([Splice(last.at, added, last.removed.encode("latin-1")).apply(content)])
    history.save(edits)
    return f"Undid the last edit to {target.path}" + (", which removed it" if last.removed is None else "")


def _load(target: Target) -> bytes:
    with target.open(MAX_FILE_BYTES, "Use bash, with sed or rg") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise Failure("too_large", f"{target.path!r} grew past {MAX_FILE_BYTES:,} bytes as it was read")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        message = f"{target.path!r} is UTF-16. Use file.read and file.write with the encoding 'utf-16'"
        raise Failure("not_text", message)
    return content


def _apply(target: Target, content: bytes, splice: Splice) -> str:
    result = splice.apply(content)
    target.replace([result])
    undo = Edit(splice.at, len(splice.added), splice.removed.decode("latin-1"), fingerprint(result))
    first = line_of(result, splice.at)
    last = first + splice.added.count(b"\n") + CONTEXT_LINES
    around = numbered(result, max(first - CONTEXT_LINES, 1), last)
    return f"Edited {target.path}{_record(target, undo)}{_mixed(content, splice.added)}\n{around}"


def _mixed(content: bytes, added: bytes) -> str:
    try:
        if not added.isascii():
            content.decode()
    except UnicodeDecodeError:
        return " (the new text is UTF-8, but the rest of the file is not. file.write takes an 'encoding')"
    return ""


def _record(target: Target, done: Edit) -> str:
    """The file has changed by now, so a failure here must not read as a failed edit."""
    try:
        History(target).add(done)
    except (OSError, Failure):
        return " (this cannot be undone, because the history in .toolbelt could not be written)"
    return ""


_COMMANDS: dict[str, Callable[..., str]] = {
    "view": _view,
    "create": _create,
    "str_replace": _str_replace,
    "insert": _insert,
    "undo": _undo,
}
