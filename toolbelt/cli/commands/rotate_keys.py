import typer

app = typer.Typer()
_BATCH = 200


@app.command()
def rotate_keys() -> None:
    """Encrypt every stored secret with the first of TOOLBELT_SECRET_KEYS.

    Restart every process with the new key before the old one, run this, then drop the old one.
    """
    from cryptography.fernet import InvalidToken

    from toolbelt.errors import SetupError
    from toolbelt.installation import prepare
    from toolbelt.settings import Settings
    from toolbelt.store import rotation

    installation, count = prepare(Settings()), 0
    for column in rotation.ENCRYPTED_COLUMNS:
        with installation.database.transaction(write=False) as session:
            values = rotation.sealed_values(session, column)
        for start in range(0, len(values), _BATCH):
            try:
                with installation.database.transaction() as session:
                    batch = values[start : start + _BATCH]
                    rotation.replace(session, column, batch, installation.cipher.rotate)
            except InvalidToken:
                message = f"A secret in '{column[0]}' needs a key that is not in TOOLBELT_SECRET_KEYS."
                raise SetupError(f"{message} Add it and run this again.") from None
        count += len(values)
    typer.echo(f"Encrypted {count} secrets with the first key. The others can now be dropped.")
