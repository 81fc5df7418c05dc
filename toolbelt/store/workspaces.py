"""Workspaces, and the lease that gives each to one worker at a time."""

from sqlmodel import Field, SQLModel

from toolbelt.store.prepared import Connection, Prepared


class WorkspaceRow(SQLModel, table=True):
    __tablename__ = "workspaces"

    key: str = Field(primary_key=True)
    organization_id: str = Field(index=True)
    user_id: str
    workspace_id: str
    worker_id: str | None = Field(default=None, index=True)
    """Holds the lease."""
    shell_directories: str = "{}"
    """JSON: where the persistent shell of each image is, for approvals to show."""


_HOLDER = Prepared("SELECT worker_id FROM workspaces WHERE key = :key")
_SET_DIRECTORIES = Prepared("UPDATE workspaces SET shell_directories = :directories WHERE key = :key")


def holder(connection: Connection, key: str) -> str | None:
    rows = _HOLDER(connection, key=key)
    return rows[0][0] if rows else None


def set_shell_directories(connection: Connection, key: str, directories: str) -> None:
    _SET_DIRECTORIES(connection, key=key, directories=directories)
