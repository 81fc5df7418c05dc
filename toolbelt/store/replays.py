"""First replies to requests that carried an `Idempotency-Key`."""

import time
from collections.abc import Callable

from sqlalchemy import delete
from sqlmodel import Field, Session, SQLModel, col

from toolbelt.errors import BadRequest
from toolbelt.store import organizations

KEPT_SECONDS = 24 * 3600


class ReplayRow(SQLModel, table=True):
    __tablename__ = "replays"

    key: str = Field(primary_key=True)
    """A digest of the organisation, user, route and key."""
    request_digest: str
    """Keyed, because the request may hold secrets."""
    reply: str
    expires_at: float = Field(index=True)


def once(
    session: Session, organization_id: str, key: str, request_digest: str, reply_to: Callable[[Session], str]
) -> str:
    """The reply is stored in the transaction that does the work, so a failure leaves the key unused."""
    organizations.bump(session, organization_id)  # A twin request waits here.
    session.exec(delete(ReplayRow).where(col(ReplayRow.expires_at) < time.time()))
    if row := session.get(ReplayRow, key):
        if row.request_digest != request_digest:
            raise BadRequest("This Idempotency-Key was already used with another body")
        return row.reply
    reply = reply_to(session)
    expires_at = time.time() + KEPT_SECONDS
    session.add(ReplayRow(key=key, request_digest=request_digest, reply=reply, expires_at=expires_at))
    return reply
