"""Cached searches, and the pages behind each user's `indexed` search."""

import time
from typing import Any

from sqlalchemy import Index, case, literal
from sqlmodel import Field, Session, SQLModel, col, delete, select

from toolbelt.store.database import upsert
from toolbelt.store.prepared import Prepared


class SearchRow(SQLModel, table=True):
    __tablename__ = "web_searches"

    key: str = Field(primary_key=True)
    """A digest of the organisation, the provider and the query."""
    expires_at: float = Field(index=True)
    results: str


class PageRow(SQLModel, table=True):
    __tablename__ = "web_pages"
    __table_args__ = (Index("ix_web_pages_reader", "reader", "expires_at"),)

    key: str = Field(primary_key=True)
    """A digest of the reader and the URL."""
    reader: str
    """A digest of the organisation and the user."""
    expires_at: float = Field(index=True)
    url: str
    title: str
    words: str
    text: str
    """Last, so that SQLite does not read it while matching `words`."""


def get_results(session: Session, key: str) -> str | None:
    row = session.get(SearchRow, key)
    return row.results if row and row.expires_at > time.time() else None


def put_results(session: Session, row: SearchRow) -> None:
    _put(session, row)


_PUT_PAGE = Prepared("""
    INSERT INTO web_pages (key, reader, expires_at, url, title, words, text)
    VALUES (:key, :reader, :expires_at, :url, :title, :words, :text)
    ON CONFLICT (key) DO UPDATE SET reader = excluded.reader, expires_at = excluded.expires_at,
        url = excluded.url, title = excluded.title, words = excluded.words, text = excluded.text
    WHERE web_pages.reader <> '' OR web_pages.expires_at <= :now
""")
_TRIM_PAGES = Prepared("""
    DELETE FROM web_pages WHERE reader = :reader AND expires_at <= (
        SELECT expires_at FROM web_pages WHERE reader = :reader ORDER BY expires_at DESC LIMIT 1 OFFSET :kept
    )
""")


def put_pages(session: Session, rows: list[dict[str, Any]], max_pages: int) -> None:
    """Each row has the columns of `PageRow`."""
    for row in rows:
        _PUT_PAGE(session, **row, now=time.time())
    for reader in {row["reader"] for row in rows}:
        _TRIM_PAGES(session, reader=reader, kept=max_pages)


def remove_page(session: Session, key: str) -> None:
    """A blank row that has no reader stays for a while, so that a write still on its way is dropped."""
    _put(
        session,
        PageRow(key=key, reader="", expires_at=time.time() + 3600, url="", title="", words="", text=""),
    )


def find_pages(session: Session, reader: str, terms: list[str], limit: int) -> list[PageRow]:
    has_term = [col(PageRow.words).contains(f" {term}") for term in terms]
    matches = sum((case((found, 1), else_=0) for found in has_term), literal(0)).label("matches")
    best = (
        select(PageRow.key, matches)
        .filter_by(reader=reader)
        .where(PageRow.expires_at > time.time())
        .order_by(matches.desc(), col(PageRow.expires_at).desc())
        .limit(limit)
    )
    keys = [key for key, count in session.exec(best) if count]
    return list(session.exec(select(PageRow).where(col(PageRow.key).in_(keys))))


def remove_expired(session: Session, limit: int) -> int:
    removed = 0
    for table in (SearchRow, PageRow):
        expired = select(table.key).where(table.expires_at <= time.time()).limit(limit)
        removed += session.exec(delete(table).where(col(table.key).in_(expired))).rowcount
    return removed


def _put(session: Session, row: SearchRow | PageRow) -> None:
    insert = upsert(session, type(row)).values(values := row.model_dump())
    replaced = {name: insert.excluded[name] for name in values}
    session.exec(insert.on_conflict_do_update(index_elements=["key"], set_=replaced))
