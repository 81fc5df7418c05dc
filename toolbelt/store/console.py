"""Who is signed in to the console. Only a digest of each cookie is stored."""

import time
from dataclasses import asdict
from typing import Any

from sqlmodel import Field, Session, SQLModel

from toolbelt.identity import Caller, Role
from toolbelt.store.prepared import Connection, Prepared

MAX_SIGN_INS_PER_KEY = 100


class SignInRow(SQLModel, table=True):
    __tablename__ = "console_sign_ins"

    digest: str = Field(primary_key=True)
    key_id: str = Field(index=True)
    organization_id: str
    role: str
    user_id: str | None
    project_id: str | None
    bound_to_user: bool
    expires_at: float = Field(index=True)


_FIND = Prepared("""
    SELECT key_id, organization_id, role, user_id, project_id, bound_to_user FROM console_sign_ins
    WHERE digest = :digest AND expires_at > :now
      AND NOT EXISTS (SELECT 1 FROM api_keys WHERE id = key_id AND revoked_at IS NOT NULL)""")
_REMOVE = Prepared("DELETE FROM console_sign_ins WHERE digest = :digest")
_REMOVE_EXPIRED = Prepared("DELETE FROM console_sign_ins WHERE expires_at <= :now")
_KEEP_NEWEST = Prepared("""
    DELETE FROM console_sign_ins WHERE key_id = :key_id AND digest NOT IN (
        SELECT digest FROM console_sign_ins WHERE key_id = :key_id ORDER BY expires_at DESC LIMIT :limit)""")
_ORGANIZATIONS = Prepared(
    "SELECT id FROM organizations UNION SELECT organization_id FROM api_keys ORDER BY 1 LIMIT :limit"
)
_HOLDER = Prepared("SELECT organization_id FROM approvals WHERE id = :id")


def sign_in(session: Session, digest: str, caller: Caller, expires_at: float) -> None:
    _REMOVE_EXPIRED(session, now=time.time())
    _KEEP_NEWEST(session, key_id=caller.key_id, limit=MAX_SIGN_INS_PER_KEY - 1)
    who: dict[str, Any] = asdict(caller) | {"role": caller.role.value}
    session.add(SignInRow(digest=digest, expires_at=expires_at, **who))


def find(connection: Connection, digest: str) -> Caller | None:
    for key_id, organization_id, role, user_id, project_id, bound in _FIND(
        connection, digest=digest, now=time.time()
    ):
        return Caller(key_id, organization_id, Role(role), user_id, project_id, bool(bound))
    return None


def sign_out(session: Session, digest: str) -> None:
    _REMOVE(session, digest=digest)


def organizations(session: Session, approval_id: str | None, limit: int) -> list[str]:
    """Those that have a key, a policy or a tool, or else the one that holds an approval."""
    rows = _HOLDER(session, id=approval_id) if approval_id else _ORGANIZATIONS(session, limit=limit)
    return [name for (name,) in rows]
