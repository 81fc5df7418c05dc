"""Each organisation's policy."""

import json
from typing import Any

from sqlmodel import Field, Session, SQLModel

from toolbelt.identity import Caller
from toolbelt.store import audit, organizations


class PolicyRow(SQLModel, table=True):
    __tablename__ = "policies"

    organization_id: str = Field(primary_key=True)
    rules: str = "[]"
    webhook: str | None = None
    """Encrypted, URL and all, since for Slack the URL is the secret."""


def get(session: Session, organization_id: str) -> PolicyRow:
    return session.get(PolicyRow, organization_id) or PolicyRow(organization_id=organization_id)


def put(
    session: Session,
    caller: Caller,
    rules: list[dict[str, Any]],
    webhook: str | None,
    webhook_host: str | None,
) -> None:
    revision = organizations.bump(session, caller.organization_id)
    session.merge(PolicyRow(organization_id=caller.organization_id, rules=json.dumps(rules), webhook=webhook))
    details = {"revision": revision, "rules": rules, "webhook_host": webhook_host}
    audit.record(session, caller, "policy.update", "policy", details)
