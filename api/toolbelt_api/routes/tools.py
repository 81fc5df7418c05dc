"""The tools that a caller has."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from toolbelt.registry.headers import context_from
from toolbelt.registry.service import catalog
from toolbelt.request import Name
from toolbelt.tools.definition import Tool
from toolbelt.tools.export import Format, export
from toolbelt.tools.native import native_tools
from toolbelt_api.auth import Agent
from toolbelt_api.replies import json_response
from toolbelt_api.state import Gated, Installed

router = APIRouter(tags=["Tools"])


class Selection(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    project_id: Name | None = None
    """Adds the project's tools that the user has activated."""
    agent_id: Name | None = None
    """Adds the tools that are bound to this agent."""
    deferred: bool = False
    """Adds the project's tools that are not active, too."""
    format: Format | None = None
    """Gives `{tools}`, ready for that model API."""


class ToolEntry(BaseModel):
    id: str
    name: str
    description: str
    input_schema: dict[str, Any]
    parameters: dict[str, Any]


class UnavailableServer(BaseModel):
    name: str
    error: str


class ToolListing(BaseModel):
    tools: list[ToolEntry]
    native: list[ToolEntry]
    total: int
    unavailable: list[UnavailableServer] = []


class ExportedTools(BaseModel):
    tools: list[dict[str, Any]]


@router.get("/tools", response_model=ToolListing | ExportedTools)
async def list_tools(
    request: Request,
    caller: Agent,
    gateway: Gated,
    installation: Installed,
    selection: Annotated[Selection, Query()],
) -> Response:
    """`X-Naturali-Context-<key>` headers give the context for MCP servers that need one to be listed."""
    scope = await gateway.scope(caller, selection.project_id, selection.agent_id)
    context = context_from(request.headers)
    listing = await installation.part(catalog).listing(scope, context, deferred=selection.deferred)
    if selection.format:
        return json_response(json.dumps({"tools": export(listing.tools, selection.format)}))
    reply = {
        "tools": [_entry(tool) for tool in listing.tools],
        "native": [_entry(tool) for tool in native_tools().values() if tool.listed],
        "total": len(listing.tools),
    }
    if listing.unavailable:
        reply["unavailable"] = [{"name": name, "error": error} for name, error in listing.unavailable.items()]
    return json_response(json.dumps(reply))


def _entry(tool: Tool[Any, Any]) -> dict[str, Any]:
    named = {"id": tool.id, "name": tool.name, "description": tool.description}
    return named | {"input_schema": tool.input_schema, "parameters": tool.input_schema}
