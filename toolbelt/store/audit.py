"""Changes and decisions, as they are recorded. `toolbelt.store.audit_trail` reads them with the calls."""

import json
import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, Session, SQLModel

from toolbelt.identity import Caller


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit_events"
    __table_args__ = (Index("audit_events_by_organization", "organization_id", "seq"),)

    seq: int | None = Field(default=None, primary_key=True)
    organization_id: str
    at: float
    action: str
    key_id: str
    user_id: str | None
    target: str
    details: str


def record(
    session: Session, caller: Caller, action: str, target: str, details: Mapping[str, Any] | None = None
) -> None:
    """Call it in the transaction that makes the change. `details` must hold no secret."""
    row = AuditRow(
        organization_id=caller.organization_id,
        at=time.time(),
        action=action,
        key_id=caller.key_id,
        user_id=caller.user_id,
        target=target,
        details=json.dumps(dict(details or {})),
    )
    session.add(row)
