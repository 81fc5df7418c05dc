"""Agents: named sets of a project's tools."""

from datetime import datetime
from typing import Annotated

from fastapi import Request, Response
from pydantic import BaseModel, Field
from sqlmodel import Session

from toolbelt.errors import BadRequest
from toolbelt.registry.definitions import Body
from toolbelt.registry.names import Name
from toolbelt.store import registry
from toolbelt_api.auth import Admin, Agent
from toolbelt_api.resources import IdempotencyKey, Page, Paged, created, resource_router
from toolbelt_api.state import Installed

root_router = resource_router("/v1/projects/{project_id}/agents", "Agents")


class ToolBinding(Body):
    tool_id: Name


Bindings = Annotated[list[ToolBinding], Field(max_length=1000)]


class AgentCreate(Body):
    name: Name
    tool_bindings: Bindings = Field([])


class AgentUpdate(Body):
    name: Name | None = None
    tool_bindings: Bindings | None = None
    """Replaces the list."""


class AgentView(BaseModel):
    id: str
    project_id: str
    name: str
    tool_bindings: list[ToolBinding]
    created_at: datetime
    updated_at: datetime


@root_router.post("", status_code=201, response_model=AgentView)
async def create_agent(
    project_id: str, body: AgentCreate, caller: Admin, request: Request, key: IdempotencyKey = None
) -> Response:
    def create(session: Session) -> AgentView:
        return _view(registry.agents.create(session, caller, project_id, body.name, _ids(body.tool_bindings)))

    return await created(request, caller, key, create)


@root_router.get("")
async def list_agents(project_id: str, caller: Agent, installation: Installed, at: Paged) -> Page[AgentView]:
    agents, cursor = await installation.database.read(
        registry.agents.listing, caller, project_id, at.cursor, at.limit
    )
    return Page(data=[_view(agent) for agent in agents], next_cursor=cursor)


@root_router.get("/{agent_id}")
async def read_agent(project_id: str, agent_id: str, caller: Agent, installation: Installed) -> AgentView:
    return _view(await installation.database.read(registry.agents.get, caller, project_id, agent_id))


@root_router.patch("/{agent_id}")
async def update_agent(
    project_id: str, agent_id: str, body: AgentUpdate, caller: Admin, installation: Installed
) -> AgentView:
    tool_ids = _ids(body.tool_bindings or []) if "tool_bindings" in body.model_fields_set else None
    if body.name is None and tool_ids is None:
        raise BadRequest("Send 'name' or 'tool_bindings'")
    return _view(
        await installation.database.run(
            registry.agents.update, caller, project_id, agent_id, body.name, tool_ids
        )
    )


@root_router.delete("/{agent_id}", status_code=204)
async def delete_agent(project_id: str, agent_id: str, caller: Admin, installation: Installed) -> None:
    await installation.database.run(registry.agents.delete, caller, project_id, agent_id)


def _ids(bindings: list[ToolBinding]) -> list[str]:
    return [binding.tool_id for binding in bindings]


def _view(agent: registry.agents.Agent) -> AgentView:
    bindings = [ToolBinding(tool_id=tool_id) for tool_id in agent.tool_ids]
    return AgentView(**agent.row.model_dump(), tool_bindings=bindings)
