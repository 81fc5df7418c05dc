"""Projects, their HTTP and MCP tools and agents, and an organisation's script tools."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict, Unpack

from toolbelt.client.calls import Calls, present
from toolbelt.client.options import Language
from toolbelt.client.records import Agent, Json, Project, RegisteredTool, ScriptTool
from toolbelt.client.routes import route

_TOOLS, _AGENTS = "/v1/projects/{}/tools", "/v1/projects/{}/agents"
_SCRIPTS = "/api/v1/admin/server-tools"


class ToolFields(TypedDict, total=False):
    description: str | None
    parameters: Json | None
    execute: Json | None
    output_mapping: Json | None
    preset_parameters: Json | None
    mcp: Json | None
    actions: list[str] | None
    denied_actions: list[str] | None
    context_keys: list[str] | None


class ScriptFields(TypedDict):
    name: str
    runtime: Language
    source: str
    description: NotRequired[str]
    parameters: NotRequired[Json]
    env: NotRequired[dict[str, str]]
    network_enabled: NotRequired[bool]
    timeout_secs: NotRequired[int]


class Registry(Calls):
    async def create_project(self, name: str) -> Project:
        return Project.of(await self._connection.keyed("/v1/projects", {"name": name}))

    async def list_projects(self) -> list[Project]:
        return [Project.of(each) for each in await self._connection.pages("/v1/projects")]

    async def register_tool(self, project_id: str, name: str, **fields: Unpack[ToolFields]) -> RegisteredTool:
        """An HTTP tool has `execute`, and an MCP server has `mcp`."""
        body = {"name": name, "type": "mcp" if fields.get("mcp") else "http", **fields}
        return RegisteredTool.of(await self._connection.keyed(route(_TOOLS, project_id), body))

    async def list_registered_tools(self, project_id: str) -> list[RegisteredTool]:
        return [RegisteredTool.of(each) for each in await self._connection.pages(route(_TOOLS, project_id))]

    async def get_registered_tool(self, project_id: str, tool_id: str) -> RegisteredTool:
        return RegisteredTool.of(await self._one("GET", _TOOLS, project_id, tool_id))

    async def update_registered_tool(
        self, project_id: str, tool_id: str, *, name: str | None = None, **fields: Unpack[ToolFields]
    ) -> RegisteredTool:
        """A field that is left out stays as it is, and None clears one."""
        body = {**present(name=name), **fields}
        return RegisteredTool.of(await self._one("PATCH", _TOOLS, project_id, tool_id, body=body))

    async def delete_registered_tool(self, project_id: str, tool_id: str) -> None:
        await self._one("DELETE", _TOOLS, project_id, tool_id)

    async def create_agent(self, project_id: str, name: str, tool_ids: Sequence[str] = ()) -> Agent:
        body = {"name": name, "tool_bindings": _bindings(tool_ids)}
        return _agent(await self._connection.keyed(route(_AGENTS, project_id), body))

    async def list_agents(self, project_id: str) -> list[Agent]:
        return [_agent(each) for each in await self._connection.pages(route(_AGENTS, project_id))]

    async def update_agent(
        self,
        project_id: str,
        agent_id: str,
        *,
        name: str | None = None,
        tool_ids: Sequence[str] | None = None,
    ) -> Agent:
        body = present(name=name, tool_bindings=None if tool_ids is None else _bindings(tool_ids))
        return _agent(await self._one("PATCH", _AGENTS, project_id, agent_id, body=body))

    async def delete_agent(self, project_id: str, agent_id: str) -> None:
        await self._one("DELETE", _AGENTS, project_id, agent_id)

    async def create_script_tool(self, **fields: Unpack[ScriptFields]) -> ScriptTool:
        return ScriptTool.of(await self._connection.keyed(_SCRIPTS, fields))

    async def list_script_tools(self) -> list[ScriptTool]:
        return [ScriptTool.of(each) for each in (await self._connection.json("GET", _SCRIPTS))["data"]]

    async def replace_script_tool(self, tool_id: str, **fields: Unpack[ScriptFields]) -> ScriptTool:
        """Without `env`, the stored one is kept."""
        return ScriptTool.of(await self._one("PUT", _SCRIPTS, tool_id, body=fields))

    async def delete_script_tool(self, tool_id: str) -> None:
        await self._one("DELETE", _SCRIPTS, tool_id)

    async def _one(self, method: str, collection: str, *ids: str, body: Any = None) -> Any:
        return await self._connection.json(method, route(collection + "/{}", *ids), body)


def _bindings(tool_ids: Sequence[str]) -> list[Json]:
    return [{"tool_id": tool_id} for tool_id in tool_ids]


def _agent(data: Json) -> Agent:
    return Agent.of(data, tool_ids=[binding["tool_id"] for binding in data["tool_bindings"]])
