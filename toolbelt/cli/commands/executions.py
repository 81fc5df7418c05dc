from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolbelt.cli.connected import AsJson, ListsByDefault, connected
from toolbelt.cli.display import print_fields, print_json, print_table, shortened
from toolbelt.cli.following import NOT_RUN, exit_as, relay

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer(help="List, inspect, follow and cancel calls.", cls=ListsByDefault)

ExecutionId = Annotated[str, typer.Argument(metavar="ID")]


@app.command("list")
@connected()
def list_executions(
    client: "Client",
    status: Annotated[str | None, typer.Option(help="Such as running, failed or pending_approval.")] = None,
    tool: str | None = None,
    by: Annotated[str | None, typer.Option(help="A user's id.")] = None,
    workspace: Annotated[str | None, typer.Option("--workspace", "-w")] = None,
    label: str | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """The newest calls."""
    filters: dict[str, Any] = {"status": status, "tool": tool, "user_id": by, "workspace_id": workspace}
    print_table(
        client.list_executions(**filters, label=label, limit=limit),
        as_json,
        "No executions.",
        {
            "ID": lambda e: e.id,
            "CREATED": lambda e: e.created_at,
            "STATUS": lambda e: e.error_code or e.status,
            "USER": lambda e: e.user_id,
            "CALL": lambda e: shortened(f"{e.tool} {e.summary}", 50),
        },
    )


@app.command()
@connected()
def show(client: "Client", execution_id: ExecutionId, as_json: AsJson = False) -> None:
    """A call's arguments and result."""
    execution = client.get_execution(execution_id)
    if as_json:
        print_json(execution)
    else:
        fields = asdict(execution)
        last = {name: fields.pop(name) for name in ("args", "result", "error", "notice")}
        del fields["id"], fields["summary"]
        print_fields((fields | last).items())


@app.command()
@connected(failure=NOT_RUN)
def logs(client: "Client", execution_id: ExecutionId) -> None:
    """Follow a program's output, and exit as it does. Ctrl-C leaves it running."""
    exit_as(relay(client, execution_id, trusted=False))


@app.command()
@connected()
def cancel(client: "Client", execution_id: ExecutionId, as_json: AsJson = False) -> None:
    """Stop a call, and print its status."""
    execution = client.cancel(execution_id)
    if as_json:
        print_json(execution)
    else:
        print(execution.status)
