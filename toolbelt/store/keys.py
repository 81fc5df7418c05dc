"""API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from typing import Any

from sqlmodel import Field, Session, SQLModel, col, select

from toolbelt.errors import NotFound
from toolbelt.identity import Caller, Role
from toolbelt.store import audit
from toolbelt.store.prepared import Connection, Prepared

PREFIX = "tb_"


class KeyRow(SQLModel, table=True):
    __tablename__ = "api_keys"

    id: str = Field(primary_key=True)
    digest: str = Field(unique=True)
    organization_id: str = Field(index=True)
    role: str
    user_id: str | None = None
    project_id: str | None = None
    name: str | None = None
    created_at: float
    revoked_at: float | None = None


_FIND = Prepared(
    "SELECT id, organization_id, role, user_id, project_id FROM api_keys"
    " WHERE digest = :digest AND revoked_at IS NULL"
)


def new_key() -> str:
    return PREFIX + secrets.token_hex(24)


def digest_of(key: str) -> str:
    """Keys are long and random, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def create(session: Session, caller: Caller, key: str, grant: dict[str, Any]) -> KeyRow:
    row = KeyRow(id=f"key_{secrets.token_hex(8)}", digest=digest_of(key), created_at=time.time(), **grant)
    session.add(row)
    audit.record(session, caller, "key.create", row.id, grant)
    return row


def find(connection: Connection, key: str) -> Caller | None:
    for key_id, organization_id, role, user_id, project_id in _FIND(connection, digest=digest_of(key)):
        return Caller(key_id, organization_id, Role(role), user_id, project_id, user_id is not None)
    return None


def is_revoked(session: Session, key_id: str) -> bool:
    row = session.get(KeyRow, key_id)
    return row is not None and row.revoked_at is not None


def listing(session: Session, organization_id: str) -> list[KeyRow]:
    query = select(KeyRow).filter_by(organization_id=organization_id).order_by(col(KeyRow.created_at))
    return list(session.exec(query))


def revoke(session: Session, caller: Caller, key_id: str) -> None:
    row = session.get(KeyRow, key_id)
    if not row or (row.organization_id != caller.organization_id):
        raise NotFound("Key not found")
    if row.revoked_at is None:
        row.revoked_at = time.time()
        audit.record(session, caller, "key.revoke", key_id)
