from typing import TYPE_CHECKING

import typer

from toolbelt.cli.connected import AsJson, connected
from toolbelt.cli.display import print_json, print_table, print_text

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer()


@app.command()
@connected()
def workers(client: "Client", as_json: AsJson = False) -> None:
    """List the workers, and the calls that wait for them."""
    found = client.list_workers()
    if as_json:
        print_json(found)
        return
    print_table(
        found.workers,
        False,
        "No worker is running.",
        {
            "ID": lambda w: w.id,
            "STATE": lambda w: w.state,
            "HOST": lambda w: w.host,
            "QUEUES": lambda w: " ".join(w.queues),
            "RUNNING": lambda w: w.running,
            "QUEUED": lambda w: w.queued,
            "WORKSPACES": lambda w: f"{w.workspaces}/{w.max_workspaces}",
        },
    )
    print_text(
        f"\nIn shared queues: {', '.join(f'{name} {depth}' for name, depth in found.queues.items())}\n"
    )
