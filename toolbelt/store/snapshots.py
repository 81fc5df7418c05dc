"""Archives of workspaces, and the changes to a workspace's row that involve one.

A row comes before its blob and goes after it. A workspace's save is the snapshot that its row names.
"""

import secrets
import time
from collections.abc import Sequence
from enum import StrEnum

from sqlalchemy import BigInteger
from sqlmodel import Field, Session, SQLModel, col, delete, exists, select, update

from toolbelt.errors import NotFound, OverCap
from toolbelt.store import leases, stored_files, workspaces
from toolbelt.store.leases import Lease, LeaseLost
from toolbelt.store.workers import WorkerRow
from toolbelt.store.workspaces import WorkspaceRow


class Kind(StrEnum):
    AUTOMATIC = "automatic"
    """Lasts only while it is some workspace's save. A snapshot that is deleted becomes this."""
    REQUESTED = "requested"
    RECOVERED = "recovered"
    """The files that a workspace left behind on an engine when it was rolled back."""


class SnapshotRow(SQLModel, table=True):
    __tablename__ = "snapshots"

    id: str = Field(primary_key=True, default_factory=lambda: f"snap_{secrets.token_hex(12)}")
    organization_id: str = Field(index=True)
    workspace_key: str = Field(index=True)
    kind: str = Kind.AUTOMATIC.value
    created_at: float = Field(default_factory=time.time)
    size_bytes: int | None = Field(default=None, sa_type=BigInteger)
    """Null until the whole blob is stored."""
    worker_id: str | None = None
    """Is writing the blob."""
    volume: str | None = Field(default=None, index=True)
    """Has the files that are yet to be recovered."""


_KEPT = (col(SnapshotRow.kind) != Kind.AUTOMATIC.value) & col(SnapshotRow.size_bytes).is_not(None)
_UNATTENDED = ~exists().where(col(WorkerRow.id) == SnapshotRow.worker_id)


def begin(session: Session, snapshot: SnapshotRow) -> None:
    session.merge(snapshot)


def abandon(session: Session, snapshot_id: str) -> None:
    session.exec(update(SnapshotRow).filter_by(id=snapshot_id).values(worker_id=None))


def publish(session: Session, lease: Lease, done: SnapshotRow, marker: str, cap_bytes: int) -> WorkspaceRow:
    """Make a stored snapshot the workspace's save. Only a requested one counts against the cap."""
    row = leases.held(session, lease)
    if row.save_id != done.id and done.kind == Kind.REQUESTED:
        workspaces.lock_organization(session, row.organization_id)
        check_room(session, row.organization_id, done.size_bytes or 0, cap_bytes)
    set_save(row, session.merge(done), marker)
    return row


def check_room(session: Session, organization_id: str, size_bytes: int, cap_bytes: int) -> None:
    if stored_files.used_bytes(session, organization_id) + size_bytes > cap_bytes:
        raise OverCap(
            f"This snapshot would pass the organisation's cap of {cap_bytes >> 20} MB of stored files "
            "(TOOLBELT_MAX_STORED_MB). Delete snapshots, uploads or artifacts first"
        )


def attach(
    session: Session, /, lease: Lease, left: SnapshotRow | None, restored_id: str | None, **values: str | None
) -> WorkspaceRow:
    """Name the workspace's volume, before any call writes to it. `left` keeps the volume that it replaces."""
    row = leases.held(session, lease)
    if restored_id and restored_id != row.save_id:
        set_save(row, find(session, lease.key, restored_id), None)
    if left:
        session.merge(left)
    row.sqlmodel_update({**values, "unsaved": True, "shell_directories": "{}"})
    return row


def find(session: Session, workspace_key: str, snapshot_id: str) -> SnapshotRow:
    query = select(SnapshotRow).filter_by(id=snapshot_id, workspace_key=workspace_key).where(_KEPT)
    if found := session.exec(query.with_for_update()).first():
        return found
    raise NotFound("Snapshot not found")


def listing(session: Session, workspace_key: str) -> list[SnapshotRow]:
    query = select(SnapshotRow).filter_by(workspace_key=workspace_key).where(_KEPT)
    return list(session.exec(query.order_by(col(SnapshotRow.created_at).desc())))


def discard(session: Session, workspace_key: str, snapshot_id: str) -> None:
    find(session, workspace_key, snapshot_id).kind = Kind.AUTOMATIC.value


def unused(session: Session, among: Sequence[str] | None = None) -> list[str]:
    """The ids of snapshots that nobody keeps, names or is writing."""
    named = exists().where(col(WorkspaceRow.save_id) == SnapshotRow.id)
    query = select(SnapshotRow.id).where(SnapshotRow.kind == Kind.AUTOMATIC.value, ~named, _UNATTENDED)
    return list(session.exec(query if among is None else query.where(col(SnapshotRow.id).in_(among))))


def ids(session: Session, workspace_key: str | None = None) -> list[str]:
    query = select(SnapshotRow.id)
    return list(session.exec(query.filter_by(workspace_key=workspace_key) if workspace_key else query))


def remove(session: Session, snapshot_id: str) -> None:
    session.exec(delete(SnapshotRow).filter_by(id=snapshot_id))


def volumes(session: Session) -> tuple[set[str], set[str]]:
    """The volumes that workspaces name, and those that wait to be recovered.

    A volume moves from the first to the second, so reading them in this order misses none.
    """
    named, left = col(WorkspaceRow.volume), col(SnapshotRow.volume)
    in_use = {volume for volume in session.exec(select(named)) if volume}
    return in_use, {volume for volume in session.exec(select(left).where(left.is_not(None))) if volume}


def begin_recovery(session: Session, volume: str, worker_id: str) -> str | None:
    """The id of the snapshot to write, unless another worker is writing it."""
    taken = update(SnapshotRow).filter_by(volume=volume).where(_UNATTENDED).values(worker_id=worker_id)
    return session.exec(taken.returning(col(SnapshotRow.id))).scalar()


def end_recovery(session: Session, snapshot_id: str, worker_id: str, size_bytes: int) -> None:
    ours = update(SnapshotRow).filter_by(id=snapshot_id, worker_id=worker_id)
    if not session.exec(ours.values(size_bytes=size_bytes, volume=None)).rowcount:
        raise LeaseLost


def set_save(row: WorkspaceRow, snapshot: SnapshotRow, marker: str | None) -> None:
    row.save_id, row.saved_at, row.size_bytes = snapshot.id, snapshot.created_at, snapshot.size_bytes
    row.saved_marker = marker
