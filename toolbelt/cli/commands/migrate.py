from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def migrate(
    new_operator_key: Annotated[
        bool,
        typer.Option("--new-operator-key", help="Make TOOLBELT_OPERATOR_KEY the database's operator key."),
    ] = False,
) -> None:
    """Create or upgrade the database's tables."""
    from toolbelt.installation import prepare
    from toolbelt.settings import Settings
    from toolbelt.store.schema import HEAD

    prepare(Settings(), new_operator_key=new_operator_key)
    print(f"The database has schema {HEAD}.")
