"""Projects, and what all of the registry's tables have in common."""

import re
import time
from typing import Any, TypeVar

from sqlalchemy import tuple_
from sqlmodel import Field, Session, SQLModel, col, func, select

from toolbelt.errors import BadRequest, NotFound
from toolbelt.identity import Caller
from toolbelt.registry.names import is_id, new_id
from toolbelt.store import audit, organizations

MAX_PROJECTS = 10_000


class Entry(SQLModel):
    id: str = Field(primary_key=True)
    name: str
    created_at: float = Field(default_factory=time.time)
    updated_at: float = Field(default_factory=time.time)


class ProjectRow(Entry, table=True):
    __tablename__ = "projects"

    organization_id: str = Field(index=True)


E = TypeVar("E", bound=Entry)


def create(session: Session, caller: Caller, name: str) -> ProjectRow:
    if caller.project_id:
        raise BadRequest("This key is bound to one project, so it cannot create another")
    check_room(session, ProjectRow, MAX_PROJECTS, "projects", organization_id=caller.organization_id)
    row = ProjectRow(id=new_id("proj"), name=name, organization_id=caller.organization_id)
    session.add(row)
    audit.record(session, caller, "project.create", row.id, {"name": name})
    return row


def get(session: Session, caller: Caller, project_id: str) -> ProjectRow:
    return find(
        session, caller.organization_id, project_id if caller.project_id in (None, project_id) else ""
    )


def find(session: Session, organization_id: str, project_id: str) -> ProjectRow:
    row = session.get(ProjectRow, project_id) if is_id("proj", project_id) else None
    if not row or row.organization_id != organization_id:
        raise NotFound("Project not found")
    return row


def begin_change(session: Session, caller: Caller, project_id: str) -> None:
    """Changes to one organisation take turns from here on, so what they check stays true."""
    organizations.bump(session, caller.organization_id)
    get(session, caller, project_id)


def listing(
    session: Session, caller: Caller, cursor: str | None, limit: int
) -> tuple[list[ProjectRow], str | None]:
    bound = {"id": caller.project_id} if caller.project_id else {}
    return page(session, ProjectRow, cursor, limit, organization_id=caller.organization_id, **bound)


def page(
    session: Session, table: type[E], cursor: str | None, limit: int, **equal: Any
) -> tuple[list[E], str | None]:
    """Oldest first. A cursor names a place rather than a row, so it outlives a deletion."""
    order = (col(table.created_at), col(table.id))
    query = select(table).filter_by(**equal).order_by(*order).limit(limit + 1)
    if cursor:
        if not (place := re.fullmatch(r"([0-9]{1,12}\.[0-9]{1,9})-([A-Za-z0-9_]+)", cursor)):
            raise NotFound("Cursor not found. Use the 'next_cursor' of an earlier page")
        query = query.where(tuple_(*order) > (float(place[1]), place[2]))
    rows = list(session.exec(query))
    return rows[:limit], f"{rows[limit - 1].created_at!r}-{rows[limit - 1].id}" if len(rows) > limit else None


def check_room(session: Session, table: type[Entry], most: int, what: str, **equal: Any) -> None:
    if session.exec(select(func.count()).select_from(table).filter_by(**equal)).one() >= most:
        raise BadRequest(f"The limit is {most:,} {what}. Delete one first")
