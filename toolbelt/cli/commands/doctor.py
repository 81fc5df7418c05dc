import typer

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Check this machine, and say how to fix what is wrong."""
    from toolbelt.local import terminal
    from toolbelt.local.doctor import examine
    from toolbelt.settings import Settings

    console = terminal.console()
    healthy = True
    for finding in examine(Settings()):
        verdict, colour = ("ok", "green") if finding.healthy else ("FAIL", "bold red")
        console.print(f"{verdict:<5}", style=colour, end="")
        console.print(f"{finding.subject:<13}{finding.text}")
        healthy &= finding.healthy
    raise typer.Exit(0 if healthy else 1)
