"""What sets executions moving again after a process, or Redis, has died.

Every query here reads only the index of unfinished executions, however many have finished.
"""

import time
from typing import Any, NamedTuple, cast

from sqlmodel import Session

from toolbelt.identity import Owner
from toolbelt.store import executions, lifecycle, workers
from toolbelt.store.executions import FIELDS, Execution
from toolbelt.store.lifecycle import HAS_ITS_TURN, Routed
from toolbelt.store.prepared import Connection, Prepared
from toolbelt.tools.call import Outcome

MAX_ATTEMPTS = 3
ANSWER_GRACE_SECONDS = 60
"""How long past its limit a call that the API answers itself may stay running."""
OVERDUE_PER_TRANSACTION = 500


class _Routing(NamedTuple):
    """The fields of an execution that its message is made from. Ten thousand may be read at once."""

    id: str
    place: str
    workspace_key: str
    created_at: float
    backlog: int


_QUEUED = "me.finished_at IS NULL AND me.status = 'queued'"
_RUNNING = "me.finished_at IS NULL AND me.status = 'running'"
_DUE = f"""
    SELECT {", ".join(_Routing._fields)},
           (SELECT worker_id FROM workspaces AS w WHERE w.key = me.workspace_key AND me.place = 'sandbox')
    FROM executions AS me WHERE {_QUEUED} AND {HAS_ITS_TURN} AND organization_id NOT IN (
        SELECT organization_id FROM executions AS me WHERE {_RUNNING}
        GROUP BY organization_id HAVING count(*) >= :max_running)"""
_DUE_ANYWHERE = Prepared(f"{_DUE} AND created_at <= :before ORDER BY start_by LIMIT :limit")
_DUE_IN_WORKSPACE = Prepared(f"{_DUE} AND organization_id = :organization_id AND workspace_key = :key")
_SMALL_COLUMNS = ", ".join("''" if field == "arguments" else field for field in FIELDS)
_OVERDUE = Prepared(f"""
    SELECT {_SMALL_COLUMNS} FROM executions AS me WHERE me.finished_at IS NULL AND (
        status = 'queued' AND start_by <= :now OR
        status = 'running' AND worker_id IS NULL AND started_at + timeout_seconds + :grace < :now OR
        status = 'running' AND worker_id IS NOT NULL AND worker_id NOT IN (SELECT id FROM workers))
    ORDER BY start_by LIMIT :limit""")
_UNDER_WAY = Prepared(
    "SELECT 1 FROM executions WHERE finished_at IS NULL AND status != 'pending_approval'"
    " ORDER BY organization_id, status LIMIT 1"
)
_CANCELLED = Prepared(
    f"SELECT id FROM executions AS me WHERE {_RUNNING} AND worker_id = :worker_id AND cancel_requested"
)
_REMOVE_WORKER = Prepared(
    "DELETE FROM workers WHERE id = :id AND heartbeat_at = coalesce(:heartbeat_at, heartbeat_at)"
    " RETURNING engine_id"
)
_LEAVE_ENGINE = Prepared(
    "UPDATE workspaces SET unattended_since = :now WHERE engine_id = :engine_id AND unsaved"
)
_FREE_LEASES = Prepared(
    "UPDATE workspaces SET worker_id = NULL, shell_directories = '{}' WHERE worker_id = :id"
)
_UNSET_ENGINE = Prepared("UPDATE workers SET engine_id = NULL WHERE id = :id")


def bury(session: Session, worker_id: str, heartbeat_at: float | None = None) -> list[str] | None:
    """Remove a worker with its leases, and settle its calls. Returns the executions that changed.

    Given a heartbeat, it returns None and does nothing if the worker has had another since.
    """
    if not (removed := _REMOVE_WORKER(session, id=worker_id, heartbeat_at=heartbeat_at)):
        return None
    leave_engine(session, worker_id, removed[0][0])
    return settle_overdue(session, 2**31)


def leave_engine(session: Session, worker_id: str, engine_id: str | None) -> None:
    _UNSET_ENGINE(session, id=worker_id)
    _LEAVE_ENGINE(session, engine_id=engine_id, now=workers.now(session))
    _FREE_LEASES(session, id=worker_id)


def any_under_way(connection: Connection) -> bool:
    return bool(_UNDER_WAY(connection))


def any_overdue(connection: Connection) -> bool:
    return bool(_OVERDUE(connection, now=time.time(), grace=ANSWER_GRACE_SECONDS, limit=1))


def settle_overdue(session: Session, limit: int = OVERDUE_PER_TRANSACTION) -> list[str]:
    """End or requeue what was not started in time, or whose process is gone. Returns their ids."""
    found = [
        executions.first([row])
        for row in _OVERDUE(session, now=time.time(), grace=ANSWER_GRACE_SECONDS, limit=limit)
    ]
    return [execution.id for execution in found if execution and _settle(session, execution)]


def due(connection: Connection, max_running: int, before: float, limit: int) -> list[Routed]:
    """Queued executions that a worker could claim now, those nearest their deadline first."""
    return _routed(_DUE_ANYWHERE(connection, max_running=max_running, before=before, limit=limit))


def due_in_workspace(connection: Connection, max_running: int, owner: Owner) -> list[Routed]:
    where = {"organization_id": owner.organization_id, "key": owner.workspace_key}
    return _routed(_DUE_IN_WORKSPACE(connection, max_running=max_running, **where))


def cancelled(connection: Connection, worker_id: str) -> list[str]:
    return [execution_id for (execution_id,) in _CANCELLED(connection, worker_id=worker_id)]


def _settle(session: Session, execution: Execution) -> bool:
    if execution.status == executions.Status.QUEUED:
        return lifecycle.end(session, execution, lifecycle.not_started(execution))
    if execution.cancel_requested:
        return lifecycle.end(session, execution, lifecycle.CANCELLED)
    if not execution.worker_id:
        error = "The API process stopped during this call, which may have had effects"
    elif not execution.repeatable:
        error = "The worker died during this call. It may have had effects, so it was not run again"
    elif execution.attempts >= MAX_ATTEMPTS:
        error = f"A worker died during each of {MAX_ATTEMPTS} attempts at this call"
    else:
        return lifecycle.requeue(session, execution) is not None
    return lifecycle.end(session, execution, Outcome(None, error, "worker_lost"))


def _routed(rows: list[tuple[Any, ...]]) -> list[Routed]:
    return [Routed(cast(Execution, _Routing(*row[:-1])), row[-1]) for row in rows]
