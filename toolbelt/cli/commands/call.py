import json
from typing import TYPE_CHECKING, Annotated

import typer

from toolbelt.cli.connected import Arguments, AsJson, connected, tool_arguments
from toolbelt.cli.display import note, print_json, print_text
from toolbelt.cli.following import started

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer()


@app.command()
@connected("workspace_id", "project_id", "agent_id")
def call(
    client: "Client",
    tool: Annotated[str, typer.Argument(help="An id from `toolbelt tools`.")],
    arguments: Arguments = None,
    timeout: Annotated[
        float | None, typer.Option("--timeout", "-t", help="The time limit in seconds.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Print the execution's id and return.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Call any tool, and print its result."""
    args = tool_arguments(arguments)
    if detach:
        execution = client.submit(tool, args, timeout=timeout)
    else:
        with started(client, tool, args, timeout) as execution:
            execution = execution if execution.ended else client.wait(execution.id)
    if as_json:
        print_json(execution)
    elif detach:
        print(execution.id)
    elif isinstance(execution.result, str):
        print_text(execution.result)
    elif execution.success or execution.result is not None:
        print_text(json.dumps(execution.result, indent=2, ensure_ascii=False) + "\n")
    if execution.ended and not execution.success:
        execution.unwrap()
    if execution.notice:
        note(execution.notice)
