from typing import TYPE_CHECKING, Annotated

import typer

from toolbelt.cli.connected import AsJson, ListsByDefault, connected
from toolbelt.cli.display import print_done, print_json, print_table

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer(help="List, snapshot, restore, fork and delete workspaces.", cls=ListsByDefault)

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command("list")
@connected()
def list_workspaces(client: "Client", as_json: AsJson = False) -> None:
    """This user's workspaces."""
    print_table(
        client.list_workspaces(),
        as_json,
        "No workspaces.",
        {
            "ID": lambda w: w.id,
            "STATE": lambda w: "active" if w.active else "stopped",
            "CREATED": lambda w: w.created_at,
            "SAVED": lambda w: w.saved_at,
            "SAVED BYTES": lambda w: w.size_bytes,
        },
    )


@app.command()
@connected()
def delete(client: "Client", workspace: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Remove a workspace with its files, snapshots and memory."""
    if yes or typer.confirm(
        f"Delete {workspace!r} with its files, snapshots and memory?", abort=True, err=True
    ):
        client.delete_workspace(workspace)
        print_done(as_json, id=workspace, deleted=True)


@app.command()
@connected()
def snapshot(client: "Client", workspace: str, as_json: AsJson = False) -> None:
    """Keep a copy of the files, and print its id."""
    snapshot_id = client.snapshot(workspace_id=workspace)
    if as_json:
        print_json({"id": snapshot_id})
    else:
        print(snapshot_id)


@app.command()
@connected()
def snapshots(client: "Client", workspace: str, as_json: AsJson = False) -> None:
    """A workspace's snapshots."""
    print_table(
        client.list_snapshots(workspace),
        as_json,
        "No snapshots.",
        {
            "ID": lambda s: s.id,
            "KIND": lambda s: s.kind,
            "CREATED": lambda s: s.created_at,
            "BYTES": lambda s: s.size_bytes,
        },
    )


@app.command()
@connected()
def restore(
    client: "Client", workspace: str, snapshot: str, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Replace the files with a snapshot's."""
    if yes or typer.confirm(
        f"Replace the files of {workspace!r}, and stop its processes?", abort=True, err=True
    ):
        client.restore(snapshot, workspace_id=workspace)
        print_done(as_json, id=workspace, restored=snapshot)


@app.command()
@connected()
def delete_snapshot(client: "Client", workspace: str, snapshot: str, as_json: AsJson = False) -> None:
    """Remove one snapshot."""
    client.delete_snapshot(snapshot, workspace_id=workspace)
    print_done(as_json, id=snapshot, deleted=True)


@app.command()
@connected()
def fork(client: "Client", workspace: str, new_workspace: str, as_json: AsJson = False) -> None:
    """Copy the files and memory into a new workspace."""
    client.fork(new_workspace, workspace_id=workspace)
    print_done(as_json, id=new_workspace)
