"""Reading and deciding the calls that wait for approval."""

import json
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from toolbelt.store import approvals
from toolbelt.store.approvals import Approval, State
from toolbelt.store.executions import Status
from toolbelt_api.auth import Approver
from toolbelt_api.resources import Page
from toolbelt_api.state import Gated, Installed

router = APIRouter(prefix="/beta/approvals", tags=["Approvals"])


class Decider(BaseModel):
    key_id: str
    user_id: str | None


class ApprovalView(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    approval_id: str
    status: State
    tool: str
    description: str
    """The tool's, as it was when the call was asked."""
    arguments: dict[str, Any] | None
    """Exactly what will run. In a listing, `null` if they are over 64 KiB: read the approval itself."""
    capabilities: list[str]
    paths: list[str]
    """Absolute, with symlinks not yet resolved."""
    hosts: list[str]
    """Where the call will connect. For a registered tool, the arguments alone do not tell."""
    directory: str | None
    """Where the persistent shell must still be, for a call that uses it."""
    context_keys: list[str]
    """The names in the call's `tool_context`. Their values are never shown."""
    timeout_seconds: float
    user_id: str
    workspace_id: str
    project_id: str | None
    agent_id: str | None
    key_id: str
    label: str | None
    rule: dict[str, Any] | None
    execution_id: str
    execution_status: Status
    error_code: str | None
    """Of the execution, such as `stale_approval`."""
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: Decider | None
    reason: str | None


class Decided(BaseModel):
    approval_id: str
    status: State


class Denial(BaseModel):
    reason: str | None = Field(
        None, max_length=2000, pattern=r"^[^\x00]*$", description="The caller sees it."
    )


@router.get("")
async def list_approvals(
    caller: Approver,
    installation: Installed,
    status: State | None = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$")] = None,
) -> Page[ApprovalView]:
    """The organisation's approvals, newest first."""
    before = int(cursor) if cursor else None
    found = await installation.database.read(
        approvals.page, caller.organization_id, status, before, limit + 1
    )
    next_cursor = str(found[limit - 1].row.seq) if len(found) > limit else None
    return Page(data=[_view(approval) for approval in found[:limit]], next_cursor=next_cursor)


@router.get("/{approval_id}")
async def read_approval(approval_id: str, caller: Approver, installation: Installed) -> ApprovalView:
    return _view(await installation.database.read(approvals.get, caller.organization_id, approval_id))


@router.post("/{approval_id}/approve")
async def approve(approval_id: str, caller: Approver, installation: Installed, gateway: Gated) -> Decided:
    """Run the stored call, once. Repeating a decision is 200, and reversing one is 409."""
    if queued := await installation.database.run(approvals.decide, caller, approval_id, State.APPROVED, None):
        await gateway.dispatch(queued)
    return Decided(approval_id=approval_id, status=State.APPROVED)


@router.post("/{approval_id}/deny")
async def deny(
    approval_id: str, caller: Approver, installation: Installed, gateway: Gated, denial: Denial | None = None
) -> Decided:
    reason = denial.reason if denial else None
    if ended := await installation.database.run(approvals.decide, caller, approval_id, State.DENIED, reason):
        gateway.announce(ended.id)
    return Decided(approval_id=approval_id, status=State.DENIED)


def _view(approval: Approval) -> ApprovalView:
    row, execution, state = approval
    decided_by = {"key_id": row.decided_by_key, "user_id": row.decided_by_user} if row.decision else None
    return ApprovalView.model_validate(
        execution.model_dump()
        | row.model_dump()
        | json.loads(row.shown)
        | {
            "approval_id": row.id,
            "status": state,
            "arguments": json.loads(execution.arguments),
            "rule": json.loads(execution.rule or "null"),
            "execution_status": execution.status,
            "decided_by": decided_by,
        }
    )
