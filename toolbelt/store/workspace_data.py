"""Everything that the database keeps for one workspace, copied or deleted together."""

import sqlmodel
from sqlmodel import Session, func, select, update

from toolbelt.digest import digest
from toolbelt.errors import Conflict, NotFound
from toolbelt.identity import Owner
from toolbelt.store import leases, memory, snapshots, workspaces
from toolbelt.store.leases import Lease
from toolbelt.store.memory import MemoryRow
from toolbelt.store.prepared import Prepared
from toolbelt.store.snapshots import Kind, SnapshotRow
from toolbelt.store.web import PageRow

_MEMORY = "digest, size, updated_at, key, value"
_COPY_MEMORY = Prepared(
    f"INSERT INTO memory (workspace_key, {_MEMORY}) SELECT :target, {_MEMORY} FROM memory"
    " WHERE workspace_key = :source ON CONFLICT DO NOTHING"
)


def exists(session: Session, key: str) -> bool:
    """`memory` alone brings a workspace into being, though it needs no row."""
    remembered = select(MemoryRow.digest).filter_by(workspace_key=key).limit(1)
    return bool(workspaces.get(session, key) or session.exec(remembered).first())


def require(session: Session, key: str) -> None:
    if not exists(session, key):
        raise NotFound("Workspace not found")


def fork(session: Session, lease: Lease, target: Owner, max_workspaces: int) -> None:
    """The copy shares the source's save until it has one of its own."""
    source = leases.held(session, lease)
    copy = (
        None if exists(session, target.workspace_key) else workspaces.create(session, target, max_workspaces)
    )
    if not copy:
        raise Conflict(f"The workspace '{target.workspace_id}' exists. Fork to a new id, or delete it first")
    snapshots.set_save(copy, session.get_one(SnapshotRow, source.save_id), None)
    _COPY_MEMORY(session, source=source.key, target=copy.key)


def delete(session: Session, lease: Lease) -> None:
    """Its executions stay, as the record of what was done."""
    if not workspaces.get(session, lease.key):
        return
    row = leases.held(session, lease)
    memory.clear(session, row.key)
    kept = update(SnapshotRow).filter_by(workspace_key=row.key)
    session.exec(kept.values(kind=Kind.AUTOMATIC.value, volume=None))
    prefix = f"workspace:{row.workspace_id}:/"
    converted = sqlmodel.delete(PageRow).filter_by(reader=digest(row.organization_id, row.user_id))
    session.exec(converted.where(func.substr(PageRow.url, 1, len(prefix)) == prefix))
    session.delete(row)
