"""Every move of an execution from one state to the next. Each is one compare-and-set.

A move that is repeated, as after a commit whose answer was lost, changes nothing more.
"""

import json
import time
from typing import NamedTuple

from toolbelt.errors import OverCap
from toolbelt.store import executions, workspaces
from toolbelt.store.executions import COLUMNS, FIELDS, Execution, Status, first
from toolbelt.store.prepared import Connection, Prepared
from toolbelt.tools.call import Outcome
from toolbelt.tools.definition import Place

MAX_QUEUE_SECONDS = 24 * 3600
CANCELLED = Outcome(error="The call was cancelled", error_code="cancelled")
MAX_SUCCESSORS = 16

LIVE = "finished_at IS NULL AND organization_id = :organization_id"
_STORED = [field for field in FIELDS if field != "seq"]
_INSERT = Prepared(
    f"INSERT INTO executions ({', '.join(_STORED)}) VALUES ({', '.join(f':{field}' for field in _STORED)})"
    " ON CONFLICT DO NOTHING RETURNING seq"
)
_COUNT = Prepared(f"SELECT count(*) FROM executions WHERE {LIVE} AND status = :status")
_CONVERSIONS = Prepared(f"SELECT count(*) FROM executions WHERE {LIVE} AND place = 'convert'")
_APPROVE = Prepared(
    "UPDATE executions SET status = 'queued', start_by = :start_by"
    f" WHERE id = :id AND status = 'pending_approval' RETURNING {COLUMNS}"
)
_PEERS = "executions AS other WHERE other.finished_at IS NULL AND other.organization_id = me.organization_id"
HAS_ITS_TURN = f"""(me.lane = '' OR (
    NOT EXISTS (SELECT 1 FROM {_PEERS} AND other.status = 'running' AND other.lane = me.lane) AND
    NOT EXISTS (SELECT 1 FROM {_PEERS} AND other.status = 'queued' AND other.lane = me.lane
                AND other.seq < me.seq)))"""
_CLAIM = Prepared(f"""
    UPDATE executions AS me
    SET status = 'running', worker_id = :worker_id, started_at = :now, attempts = attempts + 1
    WHERE id = :id AND status = 'queued' AND place = :place AND start_by > :now AND {HAS_ITS_TURN}
      AND (SELECT count(*) FROM {_PEERS} AND other.status = 'running') < :max_running
      AND EXISTS (SELECT 1 FROM workers WHERE workers.id = :worker_id)
      AND (place != 'sandbox'
           OR (SELECT w.worker_id FROM workspaces AS w WHERE w.key = me.workspace_key) = :worker_id)
    RETURNING {COLUMNS}""")
_REQUEUE = Prepared(f"""
    UPDATE executions
    SET status = 'queued', worker_id = NULL, started_at = NULL, place = :place, staged = :staged,
        backlog = :backlog, start_by = :start_by, attempts = :attempts
    WHERE id = :id AND status = 'running' AND worker_id = :worker_id AND NOT cancel_requested
    RETURNING {COLUMNS}""")
_END = Prepared("""
    UPDATE executions
    SET status = :status, finished_at = :now, context = NULL,
        result = :result, error = :error, error_code = :error_code, details = :details, notice = :notice
    WHERE id = :id AND status = :was AND coalesce(worker_id, '') = :worker_id RETURNING seq""")
_REQUEST_CANCEL = Prepared(
    "UPDATE executions SET cancel_requested = true WHERE id = :id AND status = 'running' RETURNING seq"
)
_NEXT = f"SELECT {COLUMNS} FROM executions AS me WHERE {LIVE} AND status = 'queued'"
_NEXT_IN_LANE = Prepared(f"{_NEXT} AND lane = :lane ORDER BY seq LIMIT 1")
_NEXT_IN_ORGANIZATION = Prepared(f"{_NEXT} AND {HAS_ITS_TURN} ORDER BY seq LIMIT :limit")
_CROWDED_OUT = Prepared(
    "SELECT organization_id FROM executions AS me WHERE id = :id AND status = 'queued'"
    f" AND (SELECT count(*) FROM {_PEERS} AND other.status = 'running') >= :max_running"
)

_STATUS_BY_CODE = {
    None: Status.SUCCEEDED,
    "cancelled": Status.CANCELLED,
    "policy_denied": Status.DENIED,
    "approval_denied": Status.DENIED,
    "approval_expired": Status.EXPIRED,
}


class Routed(NamedTuple):
    """A queued execution, and the worker that holds its workspace if it needs one."""

    execution: Execution
    holder: str | None


def route(connection: Connection, execution: Execution) -> Routed:
    in_workspace = execution.place == Place.SANDBOX
    return Routed(execution, workspaces.holder(connection, execution.workspace_key) if in_workspace else None)


def add(connection: Connection, execution: Execution, max_waiting: int) -> Execution:
    """Returns the stored execution, which is an earlier one if it has the same idempotency key."""
    if execution.status in (Status.QUEUED, Status.PENDING_APPROVAL):
        if _count(connection, execution, execution.status) >= max_waiting:
            raise OverCap(
                f"This organisation already has {max_waiting} calls waiting (TOOLBELT_MAX_QUEUED_CALLS)"
            )
        if execution.place == Place.CONVERT:
            execution.backlog = _backlog(connection, execution)
    if _INSERT(connection, **vars(execution)) or not execution.idempotency_key:
        return execution
    return executions.by_idempotency_key(connection, execution.idempotency_key) or execution


def approve(connection: Connection, execution_id: str) -> Execution | None:
    return first(_APPROVE(connection, id=execution_id, start_by=time.time() + MAX_QUEUE_SECONDS))


def claim(
    connection: Connection, execution_id: str, place: str, worker_id: str, max_running: int
) -> Execution | None:
    """Take a queued execution whose turn has come. The worker must be alive, and hold the workspace."""
    values = {"place": place, "worker_id": worker_id, "max_running": max_running}
    if claimed := first(_CLAIM(connection, id=execution_id, now=time.time(), **values)):
        return claimed
    found = executions.get(connection, execution_id)
    return found if found and found.status == Status.RUNNING and found.worker_id == worker_id else None


def requeue(
    connection: Connection, execution: Execution, *, handoff: tuple[Place, str] | None = None
) -> Execution | None:
    """Put a running execution back: to run again, or to go on in another place with what it staged."""
    place, staged = handoff or (execution.place, execution.staged)
    rows = _REQUEUE(
        connection,
        id=execution.id,
        worker_id=execution.worker_id,
        place=str(place),
        staged=staged,
        attempts=0 if handoff else execution.attempts,
        backlog=_backlog(connection, execution) if handoff else execution.backlog,
        start_by=max(execution.start_by, time.time() + execution.timeout_seconds),
    )
    return first(rows)


def end(connection: Connection, execution: Execution, outcome: Outcome) -> bool:
    """Give a final state, unless the execution has changed state or worker since it was read."""
    was = {"id": execution.id, "was": execution.status, "worker_id": execution.worker_id or ""}
    return bool(_END(connection, now=time.time(), **was, **final_columns(outcome)))


def cancel(connection: Connection, execution_id: str) -> Execution | None:
    """End an execution that has not started, or mark a running one for its worker to stop."""
    while (execution := executions.get(connection, execution_id)) and not execution.ended:
        if execution.status != Status.RUNNING:
            end(connection, execution, CANCELLED)
        elif _REQUEST_CANCEL(connection, id=execution_id):
            break
    return execution


def not_started(execution: Execution) -> Outcome:
    waited_seconds = execution.start_by - execution.created_at
    message = (
        f"No worker started this call within {waited_seconds:.0f} s, so it did not run and never will. "
        "The workers are busy or down, the organisation is at TOOLBELT_MAX_RUNNING_CALLS, "
        "or an earlier call in the same shell is still running"
    )
    return Outcome(error=message, error_code="not_started")


def crowded_out(connection: Connection, execution_id: str, max_running: int) -> str | None:
    """The organisation of a queued execution, if it is at the running cap."""
    rows = _CROWDED_OUT(connection, id=execution_id, max_running=max_running)
    return rows[0][0] if rows else None


def successors(
    connection: Connection, ended: Execution, max_running: int, crowded: bool = False
) -> list[Routed]:
    """The queued executions that had to wait for this one: next in its lane, or under the running cap.

    `crowded` says that the cap has turned calls away, which the count stops showing once two have ended.
    """
    ours, rows = {"organization_id": ended.organization_id}, []
    if ended.lane:
        rows += _NEXT_IN_LANE(connection, lane=ended.lane, **ours)
    room = max_running - _count(connection, ended, Status.RUNNING)
    if crowded or room <= 1:
        rows += _NEXT_IN_ORGANIZATION(connection, limit=min(max(room, 1), MAX_SUCCESSORS), **ours)
    return [route(connection, execution) for row in rows if (execution := first([row]))]


def final_columns(outcome: Outcome) -> dict[str, str | None]:
    return {
        "status": _STATUS_BY_CODE.get(outcome.error_code, Status.FAILED).value,
        "result": None if outcome.result is None and not outcome.success else json.dumps(outcome.result),
        "error": outcome.error and _storable(outcome.error),
        "error_code": outcome.error_code,
        "details": json.dumps(outcome.details) if outcome.details else None,
        "notice": outcome.notice and _storable(outcome.notice),
    }


def _storable(message: str) -> str:
    """Messages quote users' text, and a text column can hold neither NUL nor a lone surrogate."""
    return message.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _count(connection: Connection, execution: Execution, status: str) -> int:
    return int(_COUNT(connection, organization_id=execution.organization_id, status=str(status))[0][0])


def _backlog(connection: Connection, execution: Execution) -> int:
    return int(_CONVERSIONS(connection, organization_id=execution.organization_id)[0][0])
