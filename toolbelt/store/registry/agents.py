"""Agents: named sets of a project's tools."""

import time
from dataclasses import dataclass

import sqlalchemy
from sqlmodel import Field, Session, SQLModel, col, select

from toolbelt.errors import BadRequest, NotFound
from toolbelt.identity import Caller
from toolbelt.registry.names import is_id, new_id
from toolbelt.store import audit
from toolbelt.store.prepared import Prepared
from toolbelt.store.registry import projects
from toolbelt.store.registry.projects import Entry, ProjectRow

MAX_AGENTS = 10_000


class AgentRow(Entry, table=True):
    __tablename__ = "agents"

    project_id: str = Field(foreign_key="projects.id", index=True)


class BindingRow(SQLModel, table=True):
    __tablename__ = "tool_bindings"

    agent_id: str = Field(primary_key=True, foreign_key="agents.id", ondelete="CASCADE")
    tool_id: str = Field(primary_key=True, foreign_key="registered_tools.id", index=True)
    position: int


@dataclass(frozen=True)
class Agent:
    row: AgentRow
    tool_ids: list[str]


_TOOL_IDS = Prepared("SELECT id FROM registered_tools WHERE project_id = :project_id")


def create(session: Session, caller: Caller, project_id: str, name: str, tool_ids: list[str]) -> Agent:
    projects.begin_change(session, caller, project_id)
    projects.check_room(session, AgentRow, MAX_AGENTS, "agents in a project", project_id=project_id)
    row = AgentRow(id=new_id("agent"), name=name, project_id=project_id)
    session.add(row)
    _bind(session, row, tool_ids)
    audit.record(session, caller, "agent.create", row.id, {"name": name, "project_id": project_id})
    return _with_bindings(session, row)


def get(session: Session, caller: Caller, project_id: str, agent_id: str) -> Agent:
    projects.get(session, caller, project_id)
    agent = find(session, caller.organization_id, agent_id)
    if agent.row.project_id != project_id:
        raise NotFound("Agent not found")
    return agent


def find(session: Session, organization_id: str, agent_id: str) -> Agent:
    row = session.get(AgentRow, agent_id) if is_id("agent", agent_id) else None
    if not row or session.get_one(ProjectRow, row.project_id).organization_id != organization_id:
        raise NotFound("Agent not found")
    return _with_bindings(session, row)


def listing(
    session: Session, caller: Caller, project_id: str, cursor: str | None, limit: int
) -> tuple[list[Agent], str | None]:
    projects.get(session, caller, project_id)
    rows, next_cursor = projects.page(session, AgentRow, cursor, limit, project_id=project_id)
    return [_with_bindings(session, row) for row in rows], next_cursor


def update(
    session: Session,
    caller: Caller,
    project_id: str,
    agent_id: str,
    name: str | None,
    tool_ids: list[str] | None,
) -> Agent:
    projects.begin_change(session, caller, project_id)
    row = get(session, caller, project_id, agent_id).row
    row.name, row.updated_at = name or row.name, time.time()
    if tool_ids is not None:
        session.exec(sqlalchemy.delete(BindingRow).filter_by(agent_id=agent_id))
        _bind(session, row, tool_ids)
    audit.record(session, caller, "agent.update", row.id, {"name": row.name, "project_id": project_id})
    return _with_bindings(session, row)


def delete(session: Session, caller: Caller, project_id: str, agent_id: str) -> None:
    projects.begin_change(session, caller, project_id)
    row = get(session, caller, project_id, agent_id).row
    session.delete(row)
    audit.record(session, caller, "agent.delete", row.id, {"name": row.name, "project_id": project_id})


def bound_to(session: Session, tool_id: str) -> list[str]:
    return list(session.exec(select(BindingRow.agent_id).filter_by(tool_id=tool_id).limit(100)))


def _bind(session: Session, row: AgentRow, tool_ids: list[str]) -> None:
    known = {id for (id,) in _TOOL_IDS(session, project_id=row.project_id)}
    for position, tool_id in enumerate(dict.fromkeys(tool_ids)):
        if tool_id not in known:
            raise BadRequest(f"Invalid 'tool_bindings' field: the project has no tool {tool_id!a}")
        session.add(BindingRow(agent_id=row.id, tool_id=tool_id, position=position))


def _with_bindings(session: Session, row: AgentRow) -> Agent:
    query = select(BindingRow.tool_id).filter_by(agent_id=row.id).order_by(col(BindingRow.position))
    return Agent(row, list(session.exec(query)))
