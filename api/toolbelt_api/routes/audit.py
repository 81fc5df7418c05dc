"""The audit trail."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from toolbelt.request import Name
from toolbelt.store import audit_trail
from toolbelt.store.audit_trail import Filter, Position
from toolbelt.store.executions import Status
from toolbelt_api.auth import Admin
from toolbelt_api.resources import Page
from toolbelt_api.state import Installed

router = APIRouter(prefix="/admin/audit", tags=["Audit"])


class AuditQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    action: Name | None = None
    """`call`, one action such as `key.revoke`, or a family such as `key`."""
    key_id: Name | None = None
    user_id: Name | None = None
    target: Name | None = None
    """A call's tool, or the id of what was changed or decided."""
    status: Status | None = None
    """Only calls, with this status."""
    since: datetime | None = None
    """UTC unless it has an offset, like `until`."""
    until: datetime | None = None
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}-[0-9]{1,18}$")


class AuditEntry(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    at: datetime
    action: str
    key_id: str
    user_id: str | None
    target: str
    details: dict[str, Any]


@router.get("")
async def read_audit_trail(
    caller: Admin, installation: Installed, query: Annotated[AuditQuery, Query()]
) -> Page[AuditEntry]:
    """Calls, decisions and changes to keys, policy and registry, newest first."""
    equal = query.model_dump(mode="json", exclude={"since", "until", "limit", "cursor"})
    only = Filter(**equal, since=_seconds(query.since), until=_seconds(query.until))
    after = Position(*map(int, query.cursor.split("-"))) if query.cursor else Position()
    entries, end = await installation.database.read(
        audit_trail.page, caller.organization_id, only, after, query.limit
    )
    data = [AuditEntry.model_validate(entry) for entry in entries]
    return Page(data=data, next_cursor=f"{end.event}-{end.call}" if end else None)


def _seconds(time: datetime | None) -> float | None:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None
