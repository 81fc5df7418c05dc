"""The registered tools that one caller can reach, and the names they go by."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolbelt.registry.mcp.tool import McpAction, McpServer
from toolbelt.registry.names import is_reserved
from toolbelt.registry.stored_tool import Json, StoredTool
from toolbelt.tools.deferred import Index
from toolbelt.tools.native import find_native


class Toolset:
    """An organisation's scripts, or a project's tools."""

    def __init__(self, tools: Iterable[StoredTool], before: "Toolset | None" = None) -> None:
        self.tools = sorted(tools, key=lambda tool: tool.created_at)
        self.servers = [tool for tool in self.tools if isinstance(tool, McpServer)]
        self.by_fingerprint = {tool.fingerprint: tool for tool in self.tools}
        self.by_name = {
            name: tool for tool in self.tools for name in (tool.exported_name, tool.id, tool.tool_id)
        }
        self._index: Index | None = None
        self._older_index: Index | None = before._index or before._older_index if before else None

    async def index(self) -> Index:
        """Of every tool but the MCP servers, whose actions depend on who asks."""
        if not self._index:
            tools = (tool for tool in self.tools if not isinstance(tool, McpServer))
            self._index, self._older_index = await asyncio.to_thread(Index, tools, self._older_index), None
        return self._index

    def servers_prefixing(self, name: str) -> Iterator[McpServer]:
        """Those that `name` could be an action of, the longest name first."""
        head = name[:129]
        while head := head.rpartition("_")[0]:
            if isinstance(server := self.by_name.get(head), McpServer) and server.id == head:
                yield server


@dataclass(frozen=True)
class View:
    scripts: Toolset
    project_id: str
    project: Toolset
    bound: frozenset[str] | None = None
    """With an agent, the ids of the only tools that may be called."""

    def allows(self, tool: StoredTool | McpAction) -> bool:
        return self.bound is None or tool.tool_id in self.bound

    def is_shadowed(self, tool: StoredTool) -> bool:
        return tool.id in self.scripts.by_name or tool.exported_name in self.scripts.by_name

    def action(self, server: McpServer, action: str, listed: Json | None = None) -> McpAction | None:
        """It is `<tool>_<action>`, unless that means something else: then `<tool>_<action>@<tool>`."""
        if not (server.offers(action) and action.isprintable()):
            return None
        name = f"{server.id}_{action}"
        taken = name in self.scripts.by_name or name in self.project.by_name
        if taken or find_native(name) or is_reserved(name) or self._owner(name) is not server:
            name += f"@{server.id}"
        return McpAction(server, action, name, listed)

    def find(self, name: str) -> StoredTool | McpAction | None:
        if tool := self.project.by_name.get(name):
            return tool
        head, _, action = name.partition("/")
        if isinstance(server := self.project.by_name.get(head), McpServer) and server.tool_id == head:
            return self.action(server, action)
        if server := self._owner(name):
            return self.action(server, name[len(server.id) + 1 :].removesuffix(f"@{server.id}"))
        return None

    def _owner(self, name: str) -> McpServer | None:
        servers = list(self.project.servers_prefixing(name))
        return next((s for s in servers if name.endswith(f"@{s.id}")), servers[0] if servers else None)
