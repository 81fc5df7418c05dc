import os
import sys
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def api(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8013,
) -> None:
    """Run the API alone."""
    os.execv(
        sys.executable, [sys.executable, "-P", "-m", "toolbelt_api", "--host", host, "--port", str(port)]
    )
