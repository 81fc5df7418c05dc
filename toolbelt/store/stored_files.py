"""Uploads and artifacts. A row comes before its blob and goes after it, so a crash strands no blob."""

import time

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, Session, SQLModel, col, delete, func, select, update

from toolbelt.identity import Owner
from toolbelt.store.database import upsert
from toolbelt.store.organizations import Organization


class StoredFileRow(SQLModel, table=True):
    __tablename__ = "stored_files"
    __table_args__ = (Index("stored_files_usage", "organization_id", "expires_at", "size"),)

    id: str = Field(primary_key=True)
    kind: str
    organization_id: str
    user_id: str
    key: str | None = Field(default=None, index=True)
    """A digest of what the file was put with, to find it by."""
    name: str
    content_type: str
    size: int | None = Field(default=None, sa_type=BigInteger)
    """Null until the whole blob is stored."""
    expires_at: float = Field(index=True)


def begin(session: Session, row: StoredFileRow) -> int:
    """Returns the bytes that the organisation has stored so far."""
    session.add(row)
    return used_bytes(session, row.organization_id)


def complete(session: Session, row: StoredFileRow, cap_bytes: int) -> bool:
    """Publish the row's size and expiry, unless that would pass the organisation's cap."""
    # An update that changes nothing makes an organisation's files complete in turn.
    lock = upsert(session, Organization).values(id=row.organization_id, revision=0)
    session.exec(lock.on_conflict_do_update(index_elements=["id"], set_={"revision": Organization.revision}))
    if used_bytes(session, row.organization_id) + (row.size or 0) > cap_bytes:
        return False
    change = update(StoredFileRow).filter_by(id=row.id).values(size=row.size, expires_at=row.expires_at)
    return bool(session.exec(change).rowcount)


def used_bytes(session: Session, organization_id: str) -> int:
    live = col(StoredFileRow.expires_at) > time.time()
    total = select(func.sum(StoredFileRow.size)).where(StoredFileRow.organization_id == organization_id, live)
    return int(session.exec(total).one() or 0)


def find(session: Session, owner: Owner | None, /, **equal: str) -> StoredFileRow | None:
    """The newest whole, unexpired file with these columns. With no owner, it may be anyone's."""
    if owner:
        equal |= {"organization_id": owner.organization_id, "user_id": owner.user_id}
    query = select(StoredFileRow).filter_by(**equal).order_by(col(StoredFileRow.expires_at).desc())
    live = col(StoredFileRow.size).is_not(None) & (col(StoredFileRow.expires_at) > time.time())
    return session.exec(query.where(live).limit(1)).first()


def expired(session: Session, limit: int) -> list[StoredFileRow]:
    return list(
        session.exec(select(StoredFileRow).where(StoredFileRow.expires_at <= time.time()).limit(limit))
    )


def remove(session: Session, ids: list[str]) -> None:
    session.exec(delete(StoredFileRow).where(col(StoredFileRow.id).in_(ids)))
