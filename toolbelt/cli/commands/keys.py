from typing import TYPE_CHECKING, Annotated, Literal

import typer

from toolbelt.cli.connected import AsJson, ListsByDefault, connected
from toolbelt.cli.display import note, print_done, print_json, print_table

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer(help="Create, list and revoke API keys.", cls=ListsByDefault)


@app.command("list")
@connected()
def list_keys(client: "Client", as_json: AsJson = False) -> None:
    """The organisation's keys."""
    print_table(
        client.list_keys(),
        as_json,
        "No keys.",
        {
            "ID": lambda k: k.id,
            "ROLE": lambda k: k.role,
            "NAME": lambda k: k.name,
            "USER": lambda k: k.user_id,
            "PROJECT": lambda k: k.project_id,
            "CREATED": lambda k: k.created_at,
            "REVOKED": lambda k: k.revoked_at,
        },
    )


@app.command()
@connected(user=False)
def create(
    client: "Client",
    role: Literal["agent", "approver", "admin"] = "agent",
    name: Annotated[str | None, typer.Option(help="A note on what it is for.")] = None,
    user: Annotated[str | None, typer.Option(help="Bind the key to one user.")] = None,
    project: Annotated[str | None, typer.Option(help="The only project whose tools it may use.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    made = client.create_key(role, name=name, user_id=user, project_id=project)
    if as_json:
        print_json(made)
    else:
        note(f"Made {made.id}, an {role} key of the organisation {made.organization_id!r}.")
        print(made.key)


@app.command()
@connected()
def revoke(
    client: "Client", key_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False
) -> None:
    """Stop a key from working, within a second."""
    client.revoke_key(key_id)
    print_done(as_json, id=key_id, revoked=True)
