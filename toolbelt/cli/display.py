"""What the commands print. Anything that a tool or another user wrote goes through `visible`."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from rich.table import Table

T = TypeVar("T")

_UNUSUAL = re.compile(r"[^ -~]")
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
"""Python calls these printable, but they leave no mark."""


def visible(text: str, keep: str = "") -> str:
    """Escape sequences, controls, direction marks and invisible characters become `<U+200B>` and the like."""

    def shown(match: re.Match[str]) -> str:
        character = match[0]
        plain = character in keep or (character.isprintable() and not _BLANK.match(character))
        return character if plain else f"<U+{ord(character):04X}>"

    return _UNUSUAL.sub(shown, text)


def note(message: str) -> None:
    print("toolbelt:", visible(message, "\n\t").replace("\n", "\n  "), file=sys.stderr, flush=True)


def print_text(text: str) -> None:
    """A pipe or a file gets it exactly."""
    if sys.stdout.isatty():
        print(visible(text.removesuffix("\n"), "\n\t"))
    else:
        sys.stdout.buffer.write(text.encode(errors="replace"))


def print_json(value: Any, indent: int | None = 2) -> None:
    def plain(thing: Any) -> Any:
        return thing.isoformat() if isinstance(thing, datetime) else asdict(thing)

    print(json.dumps(value, indent=indent, default=plain), flush=True)


def print_done(as_json: bool, **facts: object) -> None:
    """For a command whose success needs no words."""
    if as_json:
        print_json(facts)


def print_table(
    items: Sequence[T], as_json: bool, empty: str, columns: Mapping[str, Callable[[T], object]]
) -> None:
    """A row is one line, however narrow the terminal, so that its id can be copied."""
    if as_json:
        print_json(items)
    elif not items:
        print(empty, file=sys.stderr)
    else:
        from rich.table import Table

        table = Table(*columns, box=None, pad_edge=False)
        for item in items:
            table.add_row(*(visible(_cell(column(item))) for column in columns.values()))
        _draw(table, fitted=False)


def print_fields(fields: Iterable[tuple[str, object]]) -> int:
    """A value's lines stay in their own column, so none can pass for another field. Gives the height."""
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold", max_width=24)
    table.add_column(overflow="fold")
    for name, value in fields:
        if value is not None:
            table.add_row(visible(name), visible(_cell(value), "\n\t"))
    return _draw(table, fitted=True)


def shortened(text: str, characters: int = 60) -> str:
    return text if len(text) <= characters else f"{text[: characters - 3]}..."


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%F %T}"
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    return "-" if value is None else str(value)


def _draw(table: "Table", fitted: bool) -> int:
    from toolbelt.local import terminal

    console = terminal.console()
    console.soft_wrap = False
    if not (fitted and console.is_terminal):
        console.width = 10_000
    with console.capture() as drawn:
        console.print(table)
    lines = drawn.get().splitlines()
    print(*map(str.rstrip, lines), sep="\n", flush=True)
    return len(lines)
