"""Workspaces: whose they are, who holds them and where their files are. See `toolbelt.store.leases`."""

import time

from sqlalchemy import BigInteger
from sqlmodel import Field, Session, SQLModel, col, func, select

from toolbelt.errors import OverCap
from toolbelt.identity import Owner
from toolbelt.store.database import upsert
from toolbelt.store.organizations import Organization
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
    created_at: float = 0
    engine_id: str | None = None
    volume: str | None = Field(default=None, index=True)
    """The one volume that has the workspace's files. Any earlier one is stale."""
    unsaved: bool = False
    """The volume may be newer than the save."""
    unattended_since: float = 0
    """When a worker last left the volume's engine, by the database's clock."""
    save_id: str | None = Field(default=None, index=True)
    saved_at: float | None = None
    saved_marker: str | None = None
    """The volume's change marker when it equalled the save."""
    size_bytes: int | None = Field(default=None, sa_type=BigInteger)
    """Of the save."""
    notice: str | None = None
    """Lost state that no result has reported yet."""

    @property
    def owner(self) -> Owner:
        return Owner(self.organization_id, self.user_id, self.workspace_id)


_HOLDER = Prepared("SELECT worker_id FROM workspaces WHERE key = :key")
_SET_DIRECTORIES = Prepared("UPDATE workspaces SET shell_directories = :directories WHERE key = :key")


def holder(connection: Connection, key: str) -> str | None:
    rows = _HOLDER(connection, key=key)
    return rows[0][0] if rows else None


def set_shell_directories(connection: Connection, key: str, directories: str) -> None:
    _SET_DIRECTORIES(connection, key=key, directories=directories)


def get(session: Session, key: str) -> WorkspaceRow | None:
    return session.get(WorkspaceRow, key)


def page(session: Session, owner: Owner, after: str | None, limit: int) -> list[WorkspaceRow]:
    """The owner's user's workspaces, by name."""
    query = select(WorkspaceRow).filter_by(organization_id=owner.organization_id, user_id=owner.user_id)
    if after is not None:
        query = query.where(WorkspaceRow.workspace_id > after)
    return list(session.exec(query.order_by(col(WorkspaceRow.workspace_id)).limit(limit)))


def create(session: Session, owner: Owner, max_workspaces: int) -> WorkspaceRow | None:
    """Returns None if the workspace exists."""
    lock_organization(session, owner.organization_id)
    if get(session, owner.workspace_key):
        return None
    count = select(func.count()).where(WorkspaceRow.organization_id == owner.organization_id)
    if session.exec(count).one() >= max_workspaces:
        raise OverCap(
            f"This organisation already has {max_workspaces} workspaces (TOOLBELT_MAX_WORKSPACES). "
            "Use one of them, or delete one"
        )
    row = WorkspaceRow(
        key=owner.workspace_key,
        organization_id=owner.organization_id,
        user_id=owner.user_id,
        workspace_id=owner.workspace_id,
        created_at=time.time(),
    )
    session.add(row)
    return row


def lock_organization(session: Session, organization_id: str) -> None:
    """An update that changes nothing, so that whatever counts against a cap is added in turn."""
    lock = upsert(session, Organization).values(id=organization_id, revision=0)
    session.exec(lock.on_conflict_do_update(index_elements=["id"], set_={"revision": Organization.revision}))
