import shutil
import sys
import termios
import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from toolbelt.cli.connected import AsJson, ListsByDefault, connected
from toolbelt.cli.display import note, print_done, print_fields, print_json, print_table, shortened, visible
from toolbelt.errors import BadRequest, Conflict

if TYPE_CHECKING:
    from toolbelt.client import Approval, Client

WATCH_SECONDS = 0.5

app = typer.Typer(help="Read and decide the calls that policy holds.", cls=ListsByDefault)

ApprovalId = Annotated[str, typer.Argument(metavar="ID")]


@app.command("list")
@connected()
def list_approvals(
    client: "Client",
    status: Literal["pending", "approved", "denied", "expired", "cancelled", "all"] = "pending",
    limit: Annotated[int, typer.Option(min=1)] = 100,
    as_json: AsJson = False,
) -> None:
    """The newest approvals."""
    print_table(
        client.list_approvals(None if status == "all" else status, limit=limit),
        as_json,
        "No approvals.",
        {
            "ID": lambda a: a.id,
            "STATUS": lambda a: a.status,
            "USER": lambda a: a.user_id,
            "CALL": lambda a: shortened(f"{a.tool} {'(large)' if a.arguments is None else a.arguments}"),
        },
    )


@app.command()
@connected()
def show(client: "Client", approval_id: ApprovalId, as_json: AsJson = False) -> None:
    """Exactly what will run."""
    (print_json if as_json else _describe)(client.get_approval(approval_id))


@app.command()
@connected()
def approve(client: "Client", approval_id: ApprovalId, as_json: AsJson = False) -> None:
    """Run the call, once."""
    client.approve(approval_id)
    print_done(as_json, id=approval_id, status="approved")


@app.command()
@connected()
def deny(
    client: "Client",
    approval_id: ApprovalId,
    reason: Annotated[str | None, typer.Option(help="The caller sees it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Refuse the call."""
    client.deny(approval_id, reason)
    print_done(as_json, id=approval_id, status="denied")


@app.command()
@connected()
def watch(client: "Client", as_json: AsJson = False) -> None:
    """Show each call as it arrives and, in a terminal, ask for a decision. --json prints a line for each."""
    asks = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    seen: set[str] = set()
    pending = client.list_approvals()
    note("Watching for approvals. Ctrl-C stops.")
    while True:
        for listed in reversed(pending):
            if listed.id in seen or (approval := client.get_approval(listed.id)).status != "pending":
                continue
            if as_json:
                print_json(approval, indent=None)
                continue
            print(flush=True)
            lines = _describe(approval)
            if asks:
                _ask(client, approval, lines)
        seen = {each.id for each in pending}
        time.sleep(WATCH_SECONDS)
        pending = client.list_approvals()


def _describe(approval: "Approval") -> int:
    arguments = (approval.arguments or {}).items()
    return print_fields(
        [
            ("approval", f"{approval.id} ({approval.status})"),
            ("user", approval.user_id),
            ("workspace", approval.workspace_id),
            ("project", approval.project_id),
            ("label", approval.label),
            ("rule", approval.rule),
            ("expires", approval.expires_at),
            ("decided by", approval.decided_by),
            ("reason", approval.reason),
            ("directory", approval.directory),
            ("paths", approval.paths or None),
            ("hosts", approval.hosts or None),
            ("context keys", approval.context_keys or None),
            ("time limit", f"{approval.timeout_seconds:g} s"),
            ("tool", approval.tool),
            *((f"> {name}", "null" if value is None else value) for name, value in arguments),
        ]
    )


def _ask(client: "Client", approval: "Approval", lines: int) -> None:
    """Blank lines can push what matters off the screen, and earlier key presses were not meant for this."""
    if lines >= shutil.get_terminal_size().lines - 1:
        note(f"This request takes {lines} lines. Scroll up to read it all.")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    answer = ""
    while answer not in ("a", "approve", "d", "deny", "s", "skip"):
        answer = typer.prompt(f"{visible(approval.tool)}: (a)pprove, (d)eny or (s)kip").strip().lower()
    try:
        if answer[0] == "a":
            client.approve(approval.id)
            print("Approved.")
        elif answer[0] == "d":
            client.deny(approval.id, typer.prompt("Reason (optional)", "", show_default=False) or None)
            print("Denied.")
    except (Conflict, BadRequest) as error:
        note(f"Not decided: {error.message}")
