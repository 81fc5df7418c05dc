"""Uploads and artifacts. A row comes before its blob and goes after it, so a crash strands no blob."""

import time

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, Session, SQLModel, col, delete, select, update

from toolbelt.identity import Owner
from toolbelt.store.database import upsert


class StoredFileRow(SQLModel, table=True):
    __tablename__ = "stored_files"
    __table_args__ = (Index("stored_files_by_key", "key", "organization_id", "user_id", "expires_at"),)

    id: str = Field(primary_key=True)
    kind: str
    organization_id: str
    user_id: str
    key: str | None = None
    """A digest of what the file was put with, to find it by."""
    name: str
    content_type: str
    size: int | None = Field(default=None, sa_type=BigInteger)
    """Null until the whole blob is stored."""
    expires_at: float = Field(index=True)


class UsageRow(SQLModel, table=True):
    """The sum of an organisation's sizes, which would be slow to add up for each new file."""

    __tablename__ = "stored_usage"

    organization_id: str = Field(primary_key=True)
    size: int = Field(sa_type=BigInteger)


def begin(session: Session, row: StoredFileRow) -> int:
    """Returns the bytes that the organisation has stored so far."""
    session.add(row)
    return used_bytes(session, row.organization_id)


def complete(session: Session, row: StoredFileRow, cap_bytes: int) -> bool:
    """Publish the row's size and expiry. If that passes the cap, undo it and return false."""
    size = row.size or 0
    change = update(StoredFileRow).filter_by(id=row.id)
    if not session.exec(change.values(size=size, expires_at=row.expires_at)).rowcount:
        return False
    if _add(session, row.organization_id, size) <= cap_bytes:
        return True
    _add(session, row.organization_id, -size)
    session.exec(change.values(size=None))
    return False


def used_bytes(session: Session, organization_id: str) -> int:
    usage = session.get(UsageRow, organization_id)
    return usage.size if usage else 0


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
    gone = delete(StoredFileRow).where(col(StoredFileRow.id).in_(ids))
    rows = session.exec(gone.returning(col(StoredFileRow.organization_id), col(StoredFileRow.size)))
    for organization_id, size in sorted((row[0], row[1] or 0) for row in rows):
        _add(session, organization_id, -size)


def _add(session: Session, organization_id: str, size: int) -> int:
    """Returns the new sum. Its row stays locked, so an organisation's files complete in turn."""
    insert = upsert(session, UsageRow).values(organization_id=organization_id, size=size)
    add = insert.on_conflict_do_update(
        index_elements=["organization_id"], set_={"size": UsageRow.size + size}
    )
    return int(session.exec(add.returning(col(UsageRow.size))).scalar_one())
