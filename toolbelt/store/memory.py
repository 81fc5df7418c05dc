"""The values behind `memory`. Keys and values are JSON text, and a key is indexed by its digest."""

import hashlib

from sqlmodel import Field, SQLModel

from toolbelt.store.prepared import Connection, Prepared


class MemoryRow(SQLModel, table=True):
    __tablename__ = "memory"

    workspace_key: str = Field(primary_key=True)
    digest: str = Field(primary_key=True)
    size: int
    updated_at: float
    key: str
    value: str


_ONE = "workspace_key = :workspace AND digest = :digest"
_READ = Prepared(f"SELECT value, updated_at FROM memory WHERE {_ONE}")
_DELETE = Prepared(f"DELETE FROM memory WHERE {_ONE} RETURNING digest")
_KEYS = Prepared("SELECT key FROM memory WHERE workspace_key = :workspace")
_CLEAR = Prepared("DELETE FROM memory WHERE workspace_key = :workspace")
_OTHERS = Prepared(
    "SELECT count(*), coalesce(sum(size), 0) FROM memory"
    " WHERE workspace_key = :workspace AND digest <> :digest"
)
_WRITE = Prepared(
    "INSERT INTO memory (workspace_key, digest, size, updated_at, key, value)"
    " VALUES (:workspace, :digest, :size, :updated_at, :key, :value) ON CONFLICT (workspace_key, digest)"
    " DO UPDATE SET size = excluded.size, updated_at = excluded.updated_at, value = excluded.value"
)

MAX_KEYS = 10_000
MAX_BYTES = 64 * 1024**2


def read(connection: Connection, workspace_key: str, key: str) -> tuple[str, float] | None:
    rows = _READ(connection, **_address(workspace_key, key))
    return rows[0] if rows else None


def write(connection: Connection, workspace_key: str, key: str, value: str, updated_at: float) -> bool:
    """Returns false, having written nothing, if the workspace has no room."""
    address, size = _address(workspace_key, key), len(key) + len(value)
    keys, used_bytes = _OTHERS(connection, **address)[0]
    if keys >= MAX_KEYS or used_bytes + size > MAX_BYTES:
        return False
    _WRITE(connection, **address, size=size, updated_at=updated_at, key=key, value=value)
    return True


def delete(connection: Connection, workspace_key: str, key: str) -> bool:
    return bool(_DELETE(connection, **_address(workspace_key, key)))


def keys(connection: Connection, workspace_key: str) -> list[str]:
    return [key for (key,) in _KEYS(connection, workspace=workspace_key)]


def clear(connection: Connection, workspace_key: str) -> None:
    _CLEAR(connection, workspace=workspace_key)


def _address(workspace_key: str, key: str) -> dict[str, str]:
    return {"workspace": workspace_key, "digest": hashlib.sha256(key.encode()).hexdigest()[:32]}
