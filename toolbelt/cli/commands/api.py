import os
import sys
from typing import Annotated

import typer

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8013
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]

app = typer.Typer()


@app.command()
def api(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Run the API alone."""
    os.execv(
        sys.executable, [sys.executable, "-P", "-m", "toolbelt_api", "--host", host, "--port", str(port)]
    )
