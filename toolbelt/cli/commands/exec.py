import shlex
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from toolbelt.cli.connected import AsJson, connected
from toolbelt.cli.following import DEFAULT_TIMEOUT_SECONDS, NOT_RUN, NoStdin, Timeout, exit_as, run_program

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer()


@app.command(context_settings={"allow_interspersed_args": False})
@connected("workspace_id", failure=NOT_RUN)
def exec(
    client: "Client",
    command: Annotated[
        list[str], typer.Argument(help="A program and its arguments, or one string of shell.")
    ],
    persistent: Annotated[
        bool, typer.Option("--persistent", "-p", help="Use the workspace's lasting bash, not a fresh sh.")
    ] = False,
    image: Annotated[Literal["python", "node", "rust"], typer.Option(help="The container.")] = "python",
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    no_stdin: NoStdin = False,
    as_json: AsJson = False,
) -> None:
    """Run a command in a sandbox, with its output and exit code as ours."""
    args = {"command": command[0] if len(command) == 1 else shlex.join(command), "image": image}
    exit_as(run_program(client, "bash" if persistent else "shell.exec", args, timeout, no_stdin, as_json))
