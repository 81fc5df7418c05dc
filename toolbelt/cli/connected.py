"""What the commands that call a server share: their options, their client, and how they fail."""

import atexit
import functools
import gc
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from toolbelt.cli.display import note
from toolbelt.errors import BadRequest, ToolbeltError

# httpx loads its own command line, with rich, click and pygments, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

Command = Callable[..., None]
INTERRUPTED, BROKEN_PIPE = 130, 141

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Arguments = Annotated[
    list[str] | None,
    typer.Argument(help="name=text and name:=JSON pairs, one JSON object, or - to read one from stdin."),
]


def _option(*flags: str, help: str, envvar: str | None = None) -> Any:
    return Annotated[str | None, typer.Option(*flags, help=help, envvar=envvar, rich_help_panel="Connection")]


_OPTIONS = {
    "url": _option("--url", help="TOOLBELT_URL, or the local server. The key is TOOLBELT_API_KEY."),
    "user_id": _option("--user", help="The end user. TOOLBELT_USER, or your login name."),
    "organization_id": _option("--org", help="For the operator key. TOOLBELT_ORGANIZATION, or 'default'."),
    "workspace_id": _option("--workspace", "-w", help="'default' if absent.", envvar="TOOLBELT_WORKSPACE"),
    "project_id": _option("--project", help="For a project's registered tools.", envvar="TOOLBELT_PROJECT"),
    "agent_id": _option("--agent", help="For the tools that are bound to an agent."),
}


class ListsByDefault(TyperGroup):
    """Runs the group's first command when none is named."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        unnamed = not args or (args[0].startswith("-") and args[0] != "--help")
        if unnamed and not ctx.resilient_parsing:
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)


def connected(
    *more: str, user: bool = True, asynchronous: bool = False, failure: int = 1
) -> Callable[[Command], Command]:
    """Gives a command a client as its first argument, and the options for one, with `more` of `_OPTIONS`."""
    names = ("url", "organization_id", *(["user_id"] if user else []), *more)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            # Searching modules for garbage, as they load and at exit, is a fifth of a short command's time.
            gc.set_threshold(100_000)
            atexit.register(gc.freeze)
            from toolbelt.client import AsyncClient, Client

            logging.getLogger("toolbelt.client").addHandler(_Notes())
            options: Any = {name: given.pop(name) for name in names}
            try:
                command((AsyncClient if asynchronous else Client)(**options, wait_for_approval=True), **given)
                sys.stdout.flush()
            except BrokenPipeError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise typer.Exit(BROKEN_PIPE) from None
            except (ToolbeltError, OSError) as error:
                note(explain(error))
                raise typer.Exit(failure) from None
            except KeyboardInterrupt:
                raise typer.Exit(INTERRUPTED) from None

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = list(inspect.signature(command).parameters.values())[1:]
        parameters += [
            inspect.Parameter(name, keyword, default=None, annotation=_OPTIONS[name]) for name in names
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def explain(error: ToolbeltError | OSError) -> str:
    if isinstance(error, ToolbeltError):
        return error.message
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def tool_arguments(words: list[str] | None) -> dict[str, Any]:
    if words and len(words) == 1 and (words[0] == "-" or words[0].lstrip().startswith("{")):
        whole = _json(sys.stdin.buffer.read() if words[0] == "-" else words[0], "The arguments are")
        if not isinstance(whole, dict):
            raise BadRequest("The arguments must be a JSON object")
        return whole
    arguments: dict[str, Any] = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not (equals and (key := name.removesuffix(":"))):
            raise BadRequest(f"Write {word!r} as name=text or name:=JSON")
        if key in arguments:
            raise BadRequest(f"{key!r} is given twice. A list is written {key}:='[...]'")
        arguments[key] = value if key == name else _json(value, f"The value of {key!r} is")
    return arguments


def _json(text: str | bytes, subject: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"{subject} not valid JSON: {error}") from None


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
