import typer

app = typer.Typer()


@app.command()
def images() -> None:
    """Build the sandbox images that are missing, and print the tags of all."""
    from toolbelt.local import builds, terminal
    from toolbelt.sandbox import engine
    from toolbelt.sandbox.images import IMAGES, image_tag

    with engine.ensure_running():
        builds.build(engine.connect(), IMAGES, terminal.console(stderr=True))
    for name in IMAGES:
        typer.echo(image_tag(name))
