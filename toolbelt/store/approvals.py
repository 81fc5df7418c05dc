"""Approvals. Each changes in the same transaction as the execution that it holds."""

import json
import time
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Index, case, func
from sqlmodel import Field, Session, SQLModel, col, select

from toolbelt.errors import Conflict, NotFound
from toolbelt.identity import Caller
from toolbelt.store import audit, executions, lifecycle, webhooks, workspaces
from toolbelt.store.executions import Execution, ExecutionRow, SharedKeyRow, Status
from toolbelt.tools.call import Outcome

NOT_FOUND = "Approval request not found"
LISTED_ARGUMENT_CHARACTERS = 65_536
_EXPIRED = Outcome(error="Nobody approved the call in time, so it did not run", error_code="approval_expired")


class State(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    """Nobody decided in time."""
    CANCELLED = "cancelled"
    """The execution was cancelled first."""


class ApprovalRow(SQLModel, table=True):
    __tablename__ = "approvals"
    __table_args__ = (Index("approvals_by_organization", "organization_id", "seq"),)

    seq: int | None = Field(default=None, primary_key=True)
    id: str = Field(unique=True)
    execution_id: str = Field(foreign_key="executions.id", ondelete="CASCADE", unique=True)
    organization_id: str
    request_digest: str = Field(index=True)
    """Equal for requests that would do the same thing."""
    fingerprint: str
    """Of the tool's definition, when the call was asked."""
    shown: str
    """JSON: what an approver needs beyond the execution's own columns."""
    created_at: float
    expires_at: float
    decision: str | None = None
    decided_at: float | None = None
    decided_by_key: str | None = None
    decided_by_user: str | None = None
    reason: str | None = None


class Approval(NamedTuple):
    row: ApprovalRow
    execution: Execution
    """Without its result."""
    state: State


def _state() -> ColumnElement[str]:
    """Derived, so that a cancel or the clock closes an approval without writing to it."""
    return case(
        (col(ApprovalRow.decision).is_not(None), col(ApprovalRow.decision)),
        (col(ExecutionRow.status).not_in([Status.PENDING_APPROVAL.value, Status.EXPIRED.value]), "cancelled"),
        (col(ExecutionRow.status) == Status.EXPIRED.value, "expired"),
        (col(ApprovalRow.expires_at) <= time.time(), "expired"),
        else_="pending",
    )


def _find(session: Session, *conditions: Any, limit: int = 1, whole: bool = True) -> list[Approval]:
    fields = {field: getattr(ExecutionRow, field) for field in executions.FIELDS if field != "result"}
    if not whole:
        short = func.length(ExecutionRow.arguments) <= LISTED_ARGUMENT_CHARACTERS
        fields["arguments"] = case((short, col(ExecutionRow.arguments)), else_="null")
    columns: list[Any] = [ApprovalRow, _state(), *fields.values()]
    query = select(*columns).join(ExecutionRow, col(ExecutionRow.id) == ApprovalRow.execution_id)
    query = query.where(*conditions).order_by(col(ApprovalRow.seq).desc())
    return [
        Approval(row, Execution(**dict(zip(fields, values, strict=True))), State(state))
        for row, state, *values in session.exec(query.limit(limit))
    ]


def get(session: Session, organization_id: str, approval_id: str) -> Approval:
    ours = ApprovalRow.organization_id == organization_id
    if not approval_id.isprintable() or not (found := _find(session, ours, ApprovalRow.id == approval_id)):
        raise NotFound(NOT_FOUND)
    return found[0]


def page(
    session: Session, organization_id: str, state: State | None, before: int | None, limit: int
) -> list[Approval]:
    conditions: list[Any] = [ApprovalRow.organization_id == organization_id]
    if state:
        conditions.append(_state() == state.value)
    if state is State.PENDING:
        conditions += [
            col(ExecutionRow.finished_at).is_(None),
            ExecutionRow.organization_id == organization_id,
        ]
    if before:
        conditions.append(col(ApprovalRow.seq) < before)
    return _find(session, *conditions, limit=limit, whole=False)


def shell_directories(session: Session, workspace_key: str) -> dict[str, str]:
    row = workspaces.get(session, workspace_key)
    return json.loads(row.shell_directories) if row else {}


def hold(
    session: Session, execution: Execution, approval: ApprovalRow, max_waiting: int, notify: list[str]
) -> Execution:
    """Store the execution with its approval, or give the identical one that is already waiting."""
    workspaces.lock_organization(session, approval.organization_id)
    if same := _find(session, ApprovalRow.request_digest == approval.request_digest, _state() == "pending"):
        if execution.idempotency_key:
            session.merge(SharedKeyRow(key=execution.idempotency_key, execution_id=same[0].execution.id))
        return same[0].execution
    stored = lifecycle.add(session, execution, max_waiting)
    if stored is execution:
        session.add(approval)
        session.flush()
        webhooks.schedule(session, approval.organization_id, approval.id, notify)
    return stored


def decide(
    session: Session, caller: Caller, approval_id: str, decision: State, reason: str | None
) -> Execution | None:
    """Gives the execution if this call moved it, and None if the same decision was already made."""
    workspaces.lock_organization(session, caller.organization_id)
    row, execution, state = get(session, caller.organization_id, approval_id)
    if state is decision:
        return None
    if state is not State.PENDING:
        raise Conflict(f"The approval request is already {state}")
    if not (moved := _move(session, execution, decision, reason)):
        raise Conflict("The approval request was closed just now")
    row.decision, row.decided_at, row.reason = decision.value, time.time(), reason
    row.decided_by_key, row.decided_by_user = caller.key_id, caller.user_id
    details = {"execution_id": execution.id, "tool": execution.tool, "for_user_id": execution.user_id}
    action = "approval.approve" if decision is State.APPROVED else "approval.deny"
    audit.record(session, caller, action, approval_id, details | ({"reason": reason} if reason else {}))
    return moved


def overdue(session: Session) -> list[str]:
    """The executions whose time to be approved has passed."""
    waiting = select(ExecutionRow.id).filter_by(finished_at=None, status=Status.PENDING_APPROVAL.value)
    return list(session.exec(waiting.where(ExecutionRow.start_by <= time.time())))


def expire(session: Session, execution_id: str) -> bool:
    execution = executions.get(session, execution_id)
    if execution is None or execution.status != Status.PENDING_APPROVAL:
        return False
    return lifecycle.end(session, execution, _EXPIRED)


def _move(session: Session, execution: Execution, decision: State, reason: str | None) -> Execution | None:
    if decision is State.APPROVED:
        return lifecycle.approve(session, execution.id)
    message = f"An approver denied the call: {reason}" if reason else "An approver denied the call"
    outcome = Outcome(error=message, error_code="approval_denied", details={"reason": reason})
    return execution if lifecycle.end(session, execution, outcome) else None
