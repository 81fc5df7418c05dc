"""A project's HTTP and MCP tools."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel, Field
from sqlmodel import Session

from toolbelt.errors import BadRequest, NotFound, UpstreamUnavailable
from toolbelt.registry.definitions import Body, Input, ToolCreate, ToolUpdate
from toolbelt.registry.evaluator import evaluator
from toolbelt.registry.service import catalog
from toolbelt.registry.stored_tool import seal, unseal
from toolbelt.request import MAX_TIMEOUT_SECONDS, ContextKey, ContextValue, ExecuteRequest, Name
from toolbelt.store import registry
from toolbelt.store.executions import Execution
from toolbelt.store.registry.tools import Definition, ToolRow
from toolbelt_api.auth import Admin, Agent
from toolbelt_api.outcomes import ASKED
from toolbelt_api.replies import held_back, json_response
from toolbelt_api.resources import IdempotencyKey, Page, Paged, created, resource_router
from toolbelt_api.state import Installed, gateway_of, installation_of

root_router = resource_router("/v1/projects/{project_id}/tools", "Registered tools")

_CALLERS_FAULTS = {
    "invalid_arguments": BadRequest,
    "invalid_context": BadRequest,
    "missing_context": BadRequest,
    "unknown_tool": NotFound,
}


class RegisteredTool(BaseModel):
    id: str
    project_id: str
    name: str
    description: str | None
    type: Literal["http", "mcp"]
    parameters: dict[str, Any] | None
    execute: dict[str, Any] | None
    output_mapping: dict[str, Any] | None
    preset_parameters: dict[str, Any] | None
    mcp: dict[str, Any] | None
    actions: list[str] | None
    denied_actions: list[str] | None
    context_keys: list[str] | None
    has_headers: bool
    created_at: datetime
    updated_at: datetime


class ToolCall(Body):
    input: Input | None = None
    action: Name | None = None
    """Which of an MCP server's tools to call."""
    tool_context: dict[ContextKey, ContextValue] | None = Field(None, max_length=64, repr=False)
    timeout: float | None = Field(None, gt=0, le=MAX_TIMEOUT_SECONDS)
    """In seconds; 30 by default."""


@root_router.post("", status_code=201, response_model=RegisteredTool)
async def create_tool(
    project_id: str,
    body: ToolCreate,
    caller: Admin,
    installation: Installed,
    request: Request,
    key: IdempotencyKey = None,
) -> Response:
    await installation.part(evaluator).check(caller.organization_id, body.parameters, body.output_mapping)
    draft = Definition.new(body.name, body.model_dump(), seal(installation.cipher, body.target.headers))

    def create(session: Session) -> RegisteredTool:
        return _view(registry.tools.create(session, caller, project_id, body.type, draft))

    return await created(request, caller, key, create)


@root_router.get("")
async def list_registered_tools(
    project_id: str, caller: Agent, installation: Installed, at: Paged
) -> Page[RegisteredTool]:
    rows, cursor = await installation.database.read(
        registry.tools.listing, caller, project_id, at.cursor, at.limit
    )
    return Page(data=[_view(row) for row in rows], next_cursor=cursor)


@root_router.get("/{tool_id}")
async def read_tool(project_id: str, tool_id: str, caller: Agent, installation: Installed) -> RegisteredTool:
    return _view(await installation.database.read(registry.tools.get, caller, project_id, tool_id))


@root_router.patch("/{tool_id}")
async def update_tool(
    project_id: str, tool_id: str, body: ToolUpdate, caller: Admin, installation: Installed
) -> RegisteredTool:
    await installation.part(evaluator).check(caller.organization_id, body.parameters, body.output_mapping)

    def change(row: ToolRow) -> None:
        new = body.applied_to(json.loads(row.definition), unseal(installation.cipher, row.secrets))
        row.define(new.name, new.model_dump(), seal(installation.cipher, new.target.headers))

    return _view(await installation.database.run(registry.tools.update, caller, project_id, tool_id, change))


@root_router.delete("/{tool_id}", status_code=204)
async def delete_tool(project_id: str, tool_id: str, caller: Admin, installation: Installed) -> None:
    await installation.database.run(registry.tools.delete, caller, project_id, tool_id)


@root_router.post("/{tool_id}/call", responses=ASKED)
async def call_tool(
    project_id: str, tool_id: str, body: ToolCall, caller: Agent, request: Request, key: IdempotencyKey = None
) -> Response:
    """The reply is the tool's bare output. Without a user header, the call is recorded under the key's id."""
    gateway, installation = await gateway_of(request), await installation_of(request)
    caller = replace(caller, user_id=caller.user_id or caller.key_id)
    scope = await gateway.scope(caller, project_id)
    tool = await installation.part(catalog).registered(scope, tool_id, body.action)
    asked = ExecuteRequest.model_construct(
        tool=tool.address,
        args=body.input or {},
        project_id=project_id,
        tool_context=body.tool_context or {},
        timeout=body.timeout,
    )
    execution = await gateway.execute(caller, asked, tool, idempotency_key=key and f"call:{tool_id}:{key}")
    return held_back(execution) or _bare_output(execution)


def _bare_output(execution: Execution) -> Response:
    if execution.success:
        response = json_response(execution.result or "null")
        response.headers["x-execution-id"] = execution.id
        return response
    details = json.loads(execution.details or "{}")
    details |= {"error_code": execution.error_code, "execution_id": execution.id}
    error = _CALLERS_FAULTS.get(execution.error_code or "", UpstreamUnavailable)
    raise error(execution.error or "", details=details)


def _view(row: ToolRow) -> RegisteredTool:
    fields = row.model_dump() | json.loads(row.definition)
    return RegisteredTool(**fields, has_headers=row.secrets is not None)
