import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolbelt.cli.connected import AsJson, connected
from toolbelt.cli.display import note
from toolbelt.cli.following import (
    DEFAULT_TIMEOUT_SECONDS,
    MAX_INPUT_BYTES,
    NOT_RUN,
    NoStdin,
    Timeout,
    exit_as,
    run_program,
    text_of,
)
from toolbelt.errors import BadRequest

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer()

_SUFFIXES = {
    ".py": "python",
    ".js": "node",
    ".cjs": "node",
    ".mjs": "node",
    ".sh": "bash",
    ".bash": "bash",
    ".rs": "rust",
}
_SHEBANG = re.compile(r"#!.*\b(python|node|bash|sh)[\d.]*\b")


@app.command()
@connected("workspace_id", failure=NOT_RUN)
def run(
    client: "Client",
    file: Annotated[Path, typer.Argument(help="The program. Only this file is sent.")],
    language: Annotated[
        str | None,
        typer.Option("--language", "-l", help="python, node, bash or rust, if the file does not tell."),
    ] = None,
    dependencies: Annotated[
        list[str] | None, typer.Option("--with", help="A package to install first. Repeat it for more.")
    ] = None,
    stateful: Annotated[
        bool, typer.Option("--stateful", help="Keep variables for the next such run.")
    ] = False,
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    no_stdin: NoStdin = False,
    as_json: AsJson = False,
) -> None:
    """Run a program in a sandbox, with its output and exit code as ours."""
    with file.open("rb") as source:
        code = (
            text_of(source.read(MAX_INPUT_BYTES + 1), str(file)).removeprefix("\ufeff").replace("\r\n", "\n")
        )
    language = language or _SUFFIXES.get(file.suffix.lower())
    if not (language := language or ((named := _SHEBANG.match(code)) and named[1]) or None):
        raise BadRequest(f"Neither the name of {file} nor a #! line gives its language. Add --language")
    args = {"language": language, "code": code, "dependencies": dependencies or [], "stateful": stateful}
    execution = run_program(client, "code_execution", args, timeout, no_stdin, as_json)
    if isinstance(execution.result, dict) and not as_json:
        for artifact in execution.result.get("artifacts", ()):
            note(f"{artifact['name']} is at {artifact['url']}")
    exit_as(execution)
