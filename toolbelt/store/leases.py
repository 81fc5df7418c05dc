"""The lease that gives a workspace to one worker at a time, and the changes that only its holder may make.

Repeating a change, as after a commit whose answer was lost, does no harm.
"""

from typing import NamedTuple

from sqlmodel import Session, col, select, update

from toolbelt.errors import ToolError
from toolbelt.identity import Owner
from toolbelt.store import workers, workspaces
from toolbelt.store.executions import ExecutionRow
from toolbelt.store.workers import State, WorkerRow
from toolbelt.store.workspaces import WorkspaceRow


class Lease(NamedTuple):
    key: str
    worker_id: str


class LeaseLost(ToolError):
    def __init__(self) -> None:
        super().__init__("worker_lost", "The worker lost this workspace during the call; try again")


class Applicant(NamedTuple):
    worker_id: str
    engine_id: str
    has_room: bool
    can_make_room: bool
    """By stopping an idle workspace, which it does only if no worker has room."""
    max_workspaces: int
    """The cap on one organisation's."""
    wait_seconds: float
    """How long unsaved files wait for a worker to return to their engine."""


def acquire(session: Session, owner: Owner, applicant: Applicant) -> WorkspaceRow | None:
    """Returns the row if the applicant now holds it. It may go to a worker nearer its files instead."""
    if not workers.lock(session, applicant.worker_id):
        return None
    if not applicant.has_room and applicant.can_make_room:
        others = [worker for worker in workers.alive(session) if worker.id != applicant.worker_id]
        applicant = applicant._replace(has_room=not any(worker.has_room for worker in others))
    row = session.get(WorkspaceRow, owner.workspace_key, with_for_update=True)
    if not row and applicant.has_room:
        row = workspaces.create(session, owner, applicant.max_workspaces)
    if not row:
        return None
    row.worker_id = row.worker_id or _choose(session, row, applicant)
    return row if row.worker_id == applicant.worker_id else None


def held(session: Session, lease: Lease) -> WorkspaceRow:
    """The row, locked until the transaction ends."""
    row = session.get(WorkspaceRow, lease.key, with_for_update=True)
    if not row or row.worker_id != lease.worker_id:
        raise LeaseLost
    return row


def release(session: Session, lease: Lease, saved: bool) -> None:
    """`saved` says that the save has every file and that nothing can write to the volume any more."""
    values = {"worker_id": None, "shell_directories": "{}"} | ({"unsaved": False} if saved else {})
    session.exec(update(WorkspaceRow).filter_by(key=lease.key, worker_id=lease.worker_id).values(values))


def clear_notice(session: Session, lease: Lease, notice: str, execution_ids: list[str]) -> bool:
    """Forget a notice once the result of one of these executions carries it."""
    told = select(ExecutionRow.notice).where(col(ExecutionRow.id).in_(execution_ids))
    if not any(notice in (text or "") for text in session.exec(told)):
        return False
    session.exec(update(WorkspaceRow).filter_by(**lease._asdict(), notice=notice).values(notice=None))
    return True


def unattended(session: Session, worker_id: str, engine_id: str) -> list[WorkspaceRow]:
    """Workspaces with unsaved files on an engine that no other worker is there to save."""
    holder = col(WorkspaceRow.worker_id)
    query = select(WorkspaceRow).filter_by(engine_id=engine_id, unsaved=True)
    return list(session.exec(query.where(holder.is_(None) | (holder == worker_id))))


def _choose(session: Session, row: WorkspaceRow, applicant: Applicant) -> str | None:
    if row.engine_id == applicant.engine_id and applicant.has_room:
        return applicant.worker_id
    near = list(session.exec(select(WorkerRow).filter_by(engine_id=row.engine_id))) if row.engine_id else []
    if row.unsaved:
        able = [worker for worker in near if worker.state != State.DRAINING]
    else:
        able = [worker for worker in near if worker.has_room and worker.id != applicant.worker_id]
    if able:
        chosen = min(able, key=lambda worker: (not worker.has_room, -worker.heartbeat_at))
        return chosen.id if workers.lock(session, chosen.id) else None
    if row.unsaved and (near or workers.now(session) < row.unattended_since + applicant.wait_seconds):
        return None
    return applicant.worker_id if applicant.has_room else None
