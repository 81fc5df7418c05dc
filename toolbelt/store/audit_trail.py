"""The audit trail: recorded events merged with executions, so that a call needs no second write."""

import heapq
import json
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from sqlmodel import Session, col, select

from toolbelt.store.approvals import ApprovalRow
from toolbelt.store.audit import AuditRow
from toolbelt.store.executions import ExecutionRow

CALL = "call"


@dataclass(frozen=True)
class Entry:
    seq: int
    """Its place among calls, or among other entries."""
    at: float
    action: str
    key_id: str
    user_id: str | None
    target: str
    details: dict[str, Any]


@dataclass(frozen=True)
class Filter:
    action: str | None = None
    """An action, or the part of one before its dot."""
    key_id: str | None = None
    user_id: str | None = None
    target: str | None = None
    status: str | None = None
    since: float | None = None
    until: float | None = None


class Position(NamedTuple):
    """The last event and the last call that were read. Zero is before the first page."""

    event: int = 0
    call: int = 0


def page(
    session: Session, organization_id: str, only: Filter, after: Position, limit: int
) -> tuple[list[Entry], Position | None]:
    """Newest first, with the position of the next page if there is one."""
    events = [] if only.status else _events(session, organization_id, only, after.event, limit + 1)
    calls = (
        _calls(session, organization_id, only, after.call, limit + 1) if only.action in (None, CALL) else []
    )
    entries = list(islice(heapq.merge(events, calls, key=lambda entry: -entry.at), limit))
    for entry in entries:
        after = after._replace(call=entry.seq) if entry.action == CALL else after._replace(event=entry.seq)
    return entries, after if len(events) + len(calls) > limit else None


def _events(session: Session, organization_id: str, only: Filter, before: int, limit: int) -> list[Entry]:
    query = _narrowed(select(AuditRow), AuditRow, AuditRow.at, AuditRow.target, organization_id, only, before)
    if only.action:
        family = col(AuditRow.action).startswith(f"{only.action}.", autoescape=True)
        query = query.where(family | (col(AuditRow.action) == only.action))
    return [
        Entry(row.seq, row.at, row.action, row.key_id, row.user_id, row.target, json.loads(row.details))
        for row in session.exec(query.limit(limit))
    ]


_CALL_DETAILS = ("workspace_id", "project_id", "agent_id", "status", "error_code", "approval_id")


def _calls(session: Session, organization_id: str, only: Filter, before: int, limit: int) -> list[Entry]:
    """Arguments, results and error texts are left out, since any of them may hold a secret."""
    names = ("seq", "id", "created_at", "key_id", "user_id", "tool", "rule", "details", *_CALL_DETAILS)
    decided = (ApprovalRow.decision, ApprovalRow.decided_by_key, ApprovalRow.decided_by_user)
    columns: list[Any] = [*(getattr(ExecutionRow, name) for name in names), *decided]
    query = select(*columns).outerjoin(ApprovalRow, col(ApprovalRow.execution_id) == ExecutionRow.id)
    query = _narrowed(
        query, ExecutionRow, ExecutionRow.created_at, ExecutionRow.tool, organization_id, only, before
    )
    if only.status:
        query = query.where(ExecutionRow.status == only.status)
    return [_call_entry(row) for row in session.exec(query.limit(limit))]


def _call_entry(row: Any) -> Entry:
    refused_late = row.details and row.error_code in ("policy_denied", "approval_required", "stale_approval")
    late_rule = json.loads(row.details).get("rule") if refused_late else None
    details = {name: getattr(row, name) for name in _CALL_DETAILS} | {
        "execution_id": row.id,
        "rule": late_rule or json.loads(row.rule or "null"),
        "decision": row.decision,
        "decided_by": row.decided_by_key and {"key_id": row.decided_by_key, "user_id": row.decided_by_user},
    }
    return Entry(row.seq, row.created_at, CALL, row.key_id, row.user_id, row.tool, details)


def _narrowed(
    query: Any, table: Any, at: Any, target: Any, organization_id: str, only: Filter, before: int
) -> Any:
    equal = {table.key_id: only.key_id, table.user_id: only.user_id, target: only.target}
    query = query.where(table.organization_id == organization_id)
    query = query.where(*(column == value for column, value in equal.items() if value is not None))
    if only.since is not None:
        query = query.where(at >= only.since)
    if only.until is not None:
        query = query.where(at < only.until)
    return (query.where(table.seq < before) if before else query).order_by(table.seq.desc())
