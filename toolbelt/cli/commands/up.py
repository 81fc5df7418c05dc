import typer

from toolbelt.cli.commands.api import DEFAULT_HOST, DEFAULT_PORT, Host, Port

app = typer.Typer()


@app.command()
def up(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Run Redis, the API and a worker on this machine, until Ctrl-C."""
    from toolbelt.local import terminal, up

    up.up(host, port, terminal.console())
