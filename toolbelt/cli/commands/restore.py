from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")]) -> None:
    """Load a backup into an empty SQLite or PostgreSQL database and its blob store."""
    import asyncio

    from toolbelt import backup
    from toolbelt.settings import Settings

    asyncio.run(backup.restore(Settings(), file))
    print(f"Restored {file}.")
