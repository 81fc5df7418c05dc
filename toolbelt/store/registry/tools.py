"""A project's HTTP and MCP tools, and which of them each user has activated."""

import json
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, cast

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, Session, SQLModel, col, select

from toolbelt.errors import BadRequest, Conflict, NotFound
from toolbelt.identity import Caller
from toolbelt.registry.names import is_id, new_id
from toolbelt.store import audit
from toolbelt.store.database import upsert
from toolbelt.store.prepared import Connection, Prepared
from toolbelt.store.registry import agents, projects
from toolbelt.store.registry.projects import Entry
from toolbelt.tools.export import exported_name

MAX_TOOLS_PER_PROJECT = 20_000


class Definition(Entry):
    exported_name: str = ""
    definition: str = ""
    """JSON, without the secrets."""
    secrets: str | None = None
    """The headers, or a script's environment, as encrypted JSON."""
    fingerprint: str = ""
    """New after every change."""

    @classmethod
    def new(cls, name: str, definition: Mapping[str, Any], sealed: str | None) -> "Definition":
        draft = cls(id=new_id("tool"), name=name)
        draft.define(name, definition, sealed)
        draft.updated_at = draft.created_at
        return draft

    def define(self, name: str, definition: Mapping[str, Any], sealed: str | None) -> None:
        self.name, self.exported_name = name, exported_name(name)
        self.definition, self.secrets = json.dumps(definition), sealed
        self.fingerprint, self.updated_at = secrets.token_hex(12), time.time()


class ToolRow(Definition, table=True):
    __tablename__ = "registered_tools"
    __table_args__ = (
        UniqueConstraint("project_id", "exported_name", name="registered_tools_by_name"),
        Index("registered_tools_in_order", "project_id", "created_at", "id", "fingerprint"),
    )

    project_id: str = Field(foreign_key="projects.id")
    type: str


class ActivationRow(SQLModel, table=True):
    __tablename__ = "tool_activations"

    user_id: str = Field(primary_key=True)
    tool_id: str = Field(primary_key=True, foreign_key="registered_tools.id", ondelete="CASCADE", index=True)
    action: str = Field(primary_key=True)
    """JSON: the name of one MCP action, or null for the whole tool."""


class ActionNameRow(SQLModel, table=True):
    """What a shortened exported name stands for, so that resolving it needs no word with the server."""

    __tablename__ = "mcp_action_names"

    exported_name: str = Field(primary_key=True)
    tool_id: str = Field(primary_key=True, foreign_key="registered_tools.id", ondelete="CASCADE", index=True)
    action: str
    """JSON."""


def create(session: Session, caller: Caller, project_id: str, type: str, draft: Definition) -> ToolRow:
    projects.begin_change(session, caller, project_id)
    projects.check_room(session, ToolRow, MAX_TOOLS_PER_PROJECT, "tools in a project", project_id=project_id)
    row = ToolRow(**draft.model_dump(), project_id=project_id, type=type)
    _check_name(session, row)
    session.add(row)
    audit.record(session, caller, "tool.create", row.id, {"name": row.name, "project_id": project_id})
    return row


def get(session: Session, caller: Caller, project_id: str, tool_id: str) -> ToolRow:
    projects.get(session, caller, project_id)
    row = session.get(ToolRow, tool_id) if is_id("tool", tool_id) else None
    if not row or row.project_id != project_id:
        raise NotFound("Tool not found")
    return row


def listing(
    session: Session, caller: Caller, project_id: str, cursor: str | None, limit: int
) -> tuple[list[ToolRow], str | None]:
    projects.get(session, caller, project_id)
    return projects.page(session, ToolRow, cursor, limit, project_id=project_id)


def update(
    session: Session, caller: Caller, project_id: str, tool_id: str, change: Callable[[ToolRow], None]
) -> ToolRow:
    projects.begin_change(session, caller, project_id)
    row = get(session, caller, project_id, tool_id)
    with session.no_autoflush:
        change(row)
        _check_name(session, row)
    audit.record(session, caller, "tool.update", row.id, {"name": row.name, "project_id": project_id})
    return row


def delete(session: Session, caller: Caller, project_id: str, tool_id: str) -> None:
    projects.begin_change(session, caller, project_id)
    row = get(session, caller, project_id, tool_id)
    if agent_ids := agents.bound_to(session, tool_id):
        message = "The tool is bound to an agent. Take it out of the agent's 'tool_bindings' first"
        raise Conflict(message, details={"agent_ids": agent_ids})
    session.delete(row)
    audit.record(session, caller, "tool.delete", row.id, {"name": row.name, "project_id": project_id})


def changes(
    session: Session, organization_id: str, project_id: str, known: Collection[str]
) -> tuple[list[str], Iterable[ToolRow]]:
    """Which of the known fingerprints are still current, and the rows of all other tools, as they are read.

    The rows have a `ToolRow`'s columns and none of the ORM's tracking, which would cost more than they do.
    """
    projects.find(session, organization_id, project_id)
    fingerprints = dict(_FINGERPRINTS(session, project_id=project_id))
    new = [id for id, fingerprint in fingerprints.items() if fingerprint not in known]
    query = select(ToolRow).where(col(ToolRow.id).in_(new) if known else ToolRow.project_id == project_id)
    rows = cast(Iterable[ToolRow], session.connection().execute(query)) if new else ()
    kept = [fingerprint for fingerprint in fingerprints.values() if fingerprint in known]
    return kept, rows


def activate(session: Session, user_id: str, tool_id: str, action: str | None) -> None:
    if not session.get(ToolRow, tool_id, with_for_update={"read": True}):
        raise NotFound("The tool has just been deleted")
    row = {"user_id": user_id, "tool_id": tool_id, "action": json.dumps(action)}
    session.exec(upsert(session, ActivationRow).values(row).on_conflict_do_nothing())


def activations(connection: Connection, user_id: str, project_id: str) -> set[tuple[str, str | None]]:
    rows = _ACTIVATIONS(connection, user_id=user_id, project_id=project_id)
    return {(tool_id, json.loads(action)) for tool_id, action in rows}


def remember_actions(session: Session, tool_id: str, actions: Mapping[str, str]) -> None:
    if session.get(ToolRow, tool_id, with_for_update={"read": True}):
        rows = [{"exported_name": n, "tool_id": tool_id, "action": json.dumps(a)} for n, a in actions.items()]
        session.exec(upsert(session, ActionNameRow).values(rows).on_conflict_do_nothing())


def actions_named(connection: Connection, name: str, project_id: str) -> list[tuple[str, str]]:
    rows = _ACTIONS_NAMED(connection, name=name, project_id=project_id)
    return [(tool_id, json.loads(action)) for tool_id, action in rows]


def _check_name(session: Session, row: ToolRow) -> None:
    query = select(ToolRow.id).filter_by(project_id=row.project_id, exported_name=row.exported_name)
    if session.exec(query).first() not in (None, row.id):
        raise BadRequest(f"The project already has a tool named '{row.name}'")


_FINGERPRINTS = Prepared("SELECT id, fingerprint FROM registered_tools WHERE project_id = :project_id")
_ACTIVATIONS = Prepared(
    "SELECT a.tool_id, a.action FROM tool_activations a CROSS JOIN registered_tools t"
    " WHERE a.user_id = :user_id AND t.id = a.tool_id AND t.project_id = :project_id"
)
_ACTIONS_NAMED = Prepared(
    "SELECT n.tool_id, n.action FROM mcp_action_names n CROSS JOIN registered_tools t"
    " WHERE n.exported_name = :name AND t.id = n.tool_id AND t.project_id = :project_id"
)
