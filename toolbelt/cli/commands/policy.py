import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolbelt.cli.connected import Arguments, AsJson, ListsByDefault, connected, tool_arguments
from toolbelt.cli.display import note, print_json
from toolbelt.errors import BadRequest

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer(help="Show, replace and try out the organisation's policy.", cls=ListsByDefault)

_EXIT_CODES = {"allow": 0, "ask": 3, "deny": 4}


@app.command()
@connected()
def show(client: "Client", as_json: AsJson = False) -> None:
    """Print the policy as JSON that `set` takes."""
    print_json(client.get_policy())


@app.command("set")
@connected()
def set_policy(
    client: "Client",
    file: Annotated[Path, typer.Argument(help="JSON or YAML, or - for stdin.")],
    as_json: AsJson = False,
) -> None:
    """Replace the policy. It applies from the next call."""
    from toolbelt.policy.operator_file import load_document

    document = load_document(sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes())
    if not isinstance(document, dict):
        raise BadRequest("Invalid policy: the file must hold an object with 'rules'")
    try:
        policy = client.set_policy(document)
    except (TypeError, ValueError) as error:  # YAML has dates and cycles, and JSON has neither.
        raise BadRequest(f"Invalid policy: {error}") from None
    if as_json:
        print_json(policy)
    else:
        note(f"The policy now has {len(policy['rules'])} rule(s).")


@app.command()
@connected("project_id", "agent_id")
def check(client: "Client", tool: str, arguments: Arguments = None, as_json: AsJson = False) -> None:
    """Say what policy would do with a call, without running it. Exits 0 for allow, 3 for ask, 4 for deny."""
    verdict = client.check_policy(tool, tool_arguments(arguments))
    if as_json:
        print_json(verdict)
    else:
        print(f"{verdict.action}: {json.dumps(verdict.rule) if verdict.rule else 'no rule matches'}")
    raise typer.Exit(_EXIT_CODES[verdict.action])
