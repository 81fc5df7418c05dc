"""An organisation's server-side tools, which are scripts."""

from collections.abc import Callable

from sqlalchemy import UniqueConstraint
from sqlmodel import Session, col, select

from toolbelt.errors import BadRequest, Forbidden, NotFound
from toolbelt.identity import Caller
from toolbelt.registry.names import is_id
from toolbelt.store import audit, organizations
from toolbelt.store.registry import projects
from toolbelt.store.registry.tools import Definition

MAX_SCRIPTS = 500


class ScriptRow(Definition, table=True):
    __tablename__ = "server_tools"
    __table_args__ = (UniqueConstraint("organization_id", "exported_name", name="server_tools_by_name"),)

    organization_id: str


def create(session: Session, caller: Caller, draft: Definition) -> ScriptRow:
    _begin_change(session, caller)
    owner = {"organization_id": caller.organization_id}
    projects.check_room(session, ScriptRow, MAX_SCRIPTS, "server-side tools", **owner)
    row = ScriptRow(**draft.model_dump(), organization_id=caller.organization_id)
    _check_name(session, row)
    session.add(row)
    audit.record(session, caller, "server_tool.create", row.id, {"name": row.name})
    return row


def get(session: Session, caller: Caller, script_id: str) -> ScriptRow:
    row = session.get(ScriptRow, script_id) if is_id("tool", script_id) else None
    if not row or row.organization_id != caller.organization_id:
        raise NotFound("Server-side tool not found")
    return row


def listing(session: Session, organization_id: str) -> list[ScriptRow]:
    query = select(ScriptRow).filter_by(organization_id=organization_id).order_by(col(ScriptRow.created_at))
    return list(session.exec(query))


def update(
    session: Session, caller: Caller, script_id: str, change: Callable[[ScriptRow], None]
) -> ScriptRow:
    _begin_change(session, caller)
    row = get(session, caller, script_id)
    with session.no_autoflush:
        change(row)
        _check_name(session, row)
    audit.record(session, caller, "server_tool.update", row.id, {"name": row.name})
    return row


def delete(session: Session, caller: Caller, script_id: str) -> None:
    _begin_change(session, caller)
    row = get(session, caller, script_id)
    session.delete(row)
    audit.record(session, caller, "server_tool.delete", row.id, {"name": row.name})


def _begin_change(session: Session, caller: Caller) -> None:
    if caller.project_id:
        raise Forbidden("A server-side tool reaches every project, and this key is bound to one")
    organizations.bump(session, caller.organization_id)


def _check_name(session: Session, row: ScriptRow) -> None:
    same = {"organization_id": row.organization_id, "exported_name": row.exported_name}
    if session.exec(select(ScriptRow.id).filter_by(**same)).first() not in (None, row.id):
        raise BadRequest(f"The organisation already has a server-side tool named '{row.name}'")
