"""`/mcp`: the caller's tools over streamable HTTP."""

import asyncio
import importlib

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from toolbelt.errors import BadRequest
from toolbelt.installation import Installation
from toolbelt.registry.headers import context_from
from toolbelt.request import ExecuteRequest
from toolbelt.tools.schema import explain
from toolbelt_api.auth import Agent, owner_of
from toolbelt_api.mcp.belt import Belt
from toolbelt_api.state import installation_of

root_router = APIRouter(include_in_schema=False)


class _Delegated(Response):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


def _import_sdk(installation: Installation) -> asyncio.Future[object]:
    """It takes half a second and 30 MB, which an API that serves no MCP host never pays."""
    return asyncio.ensure_future(asyncio.to_thread(importlib.import_module, "toolbelt_api.mcp.server"))


@root_router.api_route("/mcp", methods=["GET", "POST", "DELETE"])
async def mcp(request: Request, caller: Agent) -> Response:
    installation = await installation_of(request)
    owner_of(caller)
    named = {
        name: request.query_params.get(name) or None for name in ("workspace_id", "project_id", "agent_id")
    }
    try:
        template = ExecuteRequest.model_validate(
            named | {"tool": "mcp", "tool_context": context_from(request.headers)}
        )
    except ValidationError as error:
        raise BadRequest(explain(error, "parameter")) from None
    request.state.belt = Belt(installation, caller, template)
    await asyncio.shield(installation.part(_import_sdk))
    from toolbelt_api.mcp.server import Endpoint

    return _Delegated(installation.part(Endpoint))
