"""A registered MCP server, and each of its tools as one of ours."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from toolbelt.egress.hosts import host_of
from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.registry.headers import credentials
from toolbelt.registry.mcp.sessions import Server, mcp_sessions
from toolbelt.registry.stored_tool import Json, StoredTool
from toolbelt.registry.upstream import upstream_error
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Capability, Place, Tool, Touches


class McpServer(StoredTool):
    """Found by its name or id, but only its actions can be called."""

    def offers(self, action: str) -> bool:
        allowed, denied = self.definition["actions"], self.definition["denied_actions"] or ()
        return action not in denied and (allowed is None or action in allowed)

    def reached_with(self, context: Mapping[str, str]) -> Server:
        sent = credentials(self.secrets, self.definition["context_keys"], context)
        return Server(self.organization_id, self.fingerprint, self.definition["mcp"]["url"], sent)

    @cached_property
    def reach(self) -> Touches:
        return Touches((Capability.NETWORK,), hosts=(host_of(self.definition["mcp"]["url"]),))

    def parse(self, raw: Json) -> Json:
        raise InvalidArguments(
            f"'{self.id}' is an MCP server, so name one of its actions: call '{self.id}_<action>', "
            "which tool_search finds, or send 'action' to its call route"
        )

    async def run(self, arguments: Json, call: Call) -> Any:
        return self.parse(arguments)


class McpAction(Tool[Json, Json]):
    arguments = Json
    result = Json

    def __init__(self, server: McpServer, action: str, id: str, listed: Json | None = None) -> None:
        """`listed` is the action's entry in the server's listing."""
        self.server, self.action, self.tool_id = server, action, server.tool_id
        self.id = self.name = id
        self.fingerprint = server.fingerprint
        self.description = (listed or {}).get("description") or server.description
        self._schema: Json = (listed or {}).get("inputSchema", {})

    @property
    def address(self) -> str:
        return f"{self.tool_id}/{self.action}"

    @cached_property
    def input_schema(self) -> Json:
        return self._schema | {"type": "object", "properties": self._schema.get("properties") or {}}

    def place(self, arguments: Json) -> Place:
        return Place.NETWORK

    def touches(self, arguments: Json) -> Touches:
        return self.server.reach

    def parse(self, raw: Json) -> Json:
        return raw

    async def admit(self, arguments: Json, context: Mapping[str, str]) -> None:
        self.server.reached_with(context)

    async def run(self, arguments: Json, call: Call) -> Json:
        reply = await self.server.installation.part(mcp_sessions).use(
            self.server.reached_with(call.context),
            call.owner.user_id,
            call.gate,
            lambda session: session.call(call.gate, self.action, arguments),
        )
        if reply is None:
            raise ToolError("unknown_tool", f"Unknown tool: '{self.id}'")
        if reply.pop("isError", False):
            said = "\n".join(block["text"] for block in reply["content"] if block["type"] == "text")
            raise upstream_error("The tool reported an error", said)
        return reply
