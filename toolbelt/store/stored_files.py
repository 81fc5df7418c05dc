"""Uploads and artifacts. A row comes before its blob and goes after it, so a crash strands no blob."""

import time
from typing import Any

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, SQLModel

from toolbelt.identity import Owner
from toolbelt.store.prepared import Connection, Prepared


class Record(SQLModel):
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


class StoredFileRow(Record, table=True):
    __tablename__ = "stored_files"
    __table_args__ = (Index("stored_files_by_key", "key", "organization_id", "user_id", "expires_at"),)


class UsageRow(SQLModel, table=True):
    """The sum of an organisation's sizes, which would be slow to add up for each new file."""

    __tablename__ = "stored_usage"

    organization_id: str = Field(primary_key=True)
    size: int = Field(sa_type=BigInteger)


_FIELDS = tuple(Record.model_fields)
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM stored_files WHERE"
_LIVE = "kind = :kind AND size IS NOT NULL AND expires_at > :now"
_BY_ID = Prepared(f"{_SELECT} id = :id AND {_LIVE}")
_BY_KEY = Prepared(
    f"{_SELECT} key = :key AND organization_id = :organization_id AND user_id = :user_id AND {_LIVE}"
    " ORDER BY expires_at DESC LIMIT 1"
)
_EXPIRED = Prepared(f"{_SELECT} expires_at <= :now LIMIT 200")
_BEGIN = Prepared(
    f"INSERT INTO stored_files ({', '.join(_FIELDS)}) VALUES (:{', :'.join(_FIELDS)}) ON CONFLICT DO NOTHING"
)
_COMPLETE = Prepared(
    "UPDATE stored_files SET size = :size, expires_at = :expires_at"
    " WHERE id = :id AND size IS NULL RETURNING id"
)
_REMOVE = Prepared("DELETE FROM stored_files WHERE id = :id RETURNING size")
_ADD = Prepared(
    "INSERT INTO stored_usage (organization_id, size) VALUES (:organization_id, :size)"
    " ON CONFLICT (organization_id) DO UPDATE SET size = stored_usage.size + excluded.size"
)
_USED = Prepared(
    "SELECT size FROM stored_usage WHERE organization_id = :id UNION ALL"
    " SELECT sum(size_bytes) FROM snapshots WHERE organization_id = :id AND kind <> 'automatic'"
)


def begin(connection: Connection, record: Record) -> int:
    """Returns the bytes that the organisation has stored so far."""
    _BEGIN(connection, **dict(record))
    return used_bytes(connection, record.organization_id)


def complete(connection: Connection, record: Record, cap_bytes: int) -> bool:
    """Publish the file's size and expiry. If that passes the cap, remove its row and return false."""
    if not _COMPLETE(connection, id=record.id, size=record.size, expires_at=record.expires_at):
        return False
    # The sum's row stays locked, so an organisation's files complete in turn.
    _ADD(connection, organization_id=record.organization_id, size=record.size)
    if not (fits := used_bytes(connection, record.organization_id) <= cap_bytes):
        remove(connection, record)
    return fits


def used_bytes(connection: Connection, organization_id: str) -> int:
    """All that counts towards the cap: these files, and the snapshots that are kept until deleted."""
    return sum(int(size or 0) for (size,) in _USED(connection, id=organization_id))


def get(connection: Connection, kind: str, id: str) -> Record | None:
    return next(map(_record, _BY_ID(connection, kind=kind, id=id, now=time.time())), None)


def find(connection: Connection, owner: Owner, kind: str, key: str) -> Record | None:
    whose = {"organization_id": owner.organization_id, "user_id": owner.user_id}
    return next(map(_record, _BY_KEY(connection, kind=kind, key=key, now=time.time(), **whose)), None)


def expired(connection: Connection) -> list[Record]:
    return [_record(row) for row in _EXPIRED(connection, now=time.time())]


def remove(connection: Connection, record: Record) -> None:
    for (size,) in _REMOVE(connection, id=record.id):
        _ADD(connection, organization_id=record.organization_id, size=-(size or 0))


def _record(row: tuple[Any, ...]) -> Record:
    return Record(**dict(zip(_FIELDS, row, strict=True)))
