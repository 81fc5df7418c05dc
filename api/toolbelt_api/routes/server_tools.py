"""An organisation's server-side tools: scripts that come before native and registered tools."""

import json
from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from sqlmodel import Session

from toolbelt.registry.definitions import ScriptDefinition, ScriptFields
from toolbelt.registry.evaluator import evaluator
from toolbelt.registry.stored_tool import seal
from toolbelt.store import registry
from toolbelt.store.registry.scripts import ScriptRow
from toolbelt.store.registry.tools import Definition
from toolbelt_api.auth import Admin
from toolbelt_api.resources import IdempotencyKey, created
from toolbelt_api.state import Installed

router = APIRouter(prefix="/admin/server-tools", tags=["Server-side tools"])


class ServerTool(ScriptFields):
    id: str
    name: str
    has_env: bool
    created_at: datetime
    updated_at: datetime


class ServerTools(BaseModel):
    data: list[ServerTool]


@router.post("", status_code=201, response_model=ServerTool)
async def create_server_tool(
    body: ScriptDefinition,
    caller: Admin,
    installation: Installed,
    request: Request,
    key: IdempotencyKey = None,
) -> Response:
    await installation.part(evaluator).check(caller.organization_id, body.parameters)
    draft = Definition.new(body.name, body.model_dump(), seal(installation.cipher, body.env))

    def create(session: Session) -> ServerTool:
        return _view(registry.scripts.create(session, caller, draft))

    return await created(request, caller, key, create)


@router.get("")
async def list_server_tools(caller: Admin, installation: Installed) -> ServerTools:
    rows = await installation.database.read(registry.scripts.listing, caller.organization_id)
    return ServerTools(data=[_view(row) for row in rows])


@router.get("/{tool_id}")
async def read_server_tool(tool_id: str, caller: Admin, installation: Installed) -> ServerTool:
    return _view(await installation.database.read(registry.scripts.get, caller, tool_id))


@router.put("/{tool_id}")
async def replace_server_tool(
    tool_id: str, body: ScriptDefinition, caller: Admin, installation: Installed
) -> ServerTool:
    await installation.part(evaluator).check(caller.organization_id, body.parameters)

    def change(row: ScriptRow) -> None:
        sealed = seal(installation.cipher, body.env) if "env" in body.model_fields_set else row.secrets
        row.define(body.name, body.model_dump(), sealed)

    return _view(await installation.database.run(registry.scripts.update, caller, tool_id, change))


@router.delete("/{tool_id}", status_code=204)
async def delete_server_tool(tool_id: str, caller: Admin, installation: Installed) -> None:
    await installation.database.run(registry.scripts.delete, caller, tool_id)


def _view(row: ScriptRow) -> ServerTool:
    return ServerTool(**row.model_dump() | json.loads(row.definition), has_env=row.secrets is not None)
