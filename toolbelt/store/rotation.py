"""Encrypts every stored secret again with the newest key."""

from collections.abc import Callable

from sqlmodel import Session

from toolbelt.store.prepared import Prepared

ENCRYPTED_COLUMNS = (
    ("registered_tools", "id", "secrets"),
    ("server_tools", "id", "secrets"),
    ("policies", "organization_id", "webhook"),
    ("executions", "id", "context"),
    ("installation", "id", "signing_key"),
)
"""Each is a table, its key and the column. The last is the one that a process checks its keys against."""

Column = tuple[str, str, str]


def sealed_values(session: Session, column: Column) -> list[tuple[str, str]]:
    table, key, name = column
    return Prepared(f"SELECT {key}, {name} FROM {table} WHERE {name} IS NOT NULL")(session)


def replace(
    session: Session, column: Column, values: list[tuple[str, str]], rotate: Callable[[str], str]
) -> None:
    """A value that was changed or erased since it was read is left as it is."""
    table, key, name = column
    update = Prepared(f"UPDATE {table} SET {name} = :new WHERE {key} = :id AND {name} = :old")
    for id, old in values:
        update(session, id=id, old=old, new=rotate(old))
