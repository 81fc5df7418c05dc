import os
import sys
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def worker(
    queues: Annotated[
        str | None, typer.Option(help="Some of sandbox, network and convert, with commas. All by default.")
    ] = None,
) -> None:
    """Run a worker alone."""
    options = ["--queues", queues] if queues else []
    os.execv(sys.executable, [sys.executable, "-P", "-m", "toolbelt_workers", *options])
