from pathlib import Path
from typing import Annotated

import typer

from toolbelt.errors import SetupError

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The ZIP file to write.")],
    allow_unsaved: Annotated[
        bool,
        typer.Option("--allow-unsaved", help="Use the last save of a workspace that no worker can reach."),
    ] = False,
) -> None:
    """Write the database, uploads, artifacts and workspaces to one file. The service may be running."""
    import asyncio

    from toolbelt.backup import back_up, save_workspaces
    from toolbelt.installation import Installation
    from toolbelt.settings import Settings

    settings = Settings()
    if file.exists() or not file.parent.is_dir():
        raise SetupError(f"{file} must be a new file in a folder that exists.")
    if not settings.database_url and not (settings.data_dir / "toolbelt.db").exists():
        raise SetupError(f"There is no installation in {settings.data_dir}. Set TOOLBELT_DATA_DIR.")

    async def run() -> None:
        installation = Installation(settings)
        try:
            if (unsaved := await save_workspaces(installation)) and not allow_unsaved:
                raise SetupError(
                    f"{len(unsaved)} workspaces could not be saved, such as {unsaved[0]}. "
                    "Start a worker on their engine, or pass --allow-unsaved to use their last saves."
                )
            await back_up(installation, file)
        finally:
            await installation.aclose()

    asyncio.run(run())
    print(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB). It holds users' data and any generated keys.")
