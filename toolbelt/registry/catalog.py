"""Every tool that a caller has: scripts first, then native tools, then registered ones."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from toolbelt.errors import BadRequest, NotFound, ToolError
from toolbelt.registry.mcp.listings import Offer, mcp_listings
from toolbelt.registry.mcp.tool import McpAction, McpServer
from toolbelt.registry.stored_tool import StoredTool
from toolbelt.registry.toolset import View
from toolbelt.registry.views import Views
from toolbelt.store import registry
from toolbelt.tools.call import Call
from toolbelt.tools.deferred import Index, rank
from toolbelt.tools.definition import Tool
from toolbelt.tools.export import exported_name, is_shortened
from toolbelt.tools.native import find_native, native_tools
from toolbelt.tools.scope import Scope

if TYPE_CHECKING:
    from toolbelt.installation import Installation

AnyTool = Tool[Any, Any]
Active = set[tuple[str, str | None]]
"""A tool's id with one of its actions, or with None for the whole tool."""


@dataclass
class Listing:
    tools: list[AnyTool]
    unavailable: dict[str, str] = field(default_factory=dict)
    """Why each MCP server that could not be listed was not, by its name."""


class Catalog:
    """This is also the service's `Deferred`."""

    def __init__(self, installation: "Installation") -> None:
        self._installation = installation
        self._views = Views(installation)

    async def resolve(self, scope: Scope, name: str) -> AnyTool | None:
        """Takes a tool's id, exported name or address, and never contacts a server."""
        if tool := (await self._views.scripts(scope)).by_name.get(name) or find_native(name):
            return tool
        view = await self._views.view(scope)
        found = view and (await self._shortened_action(view, name) or view.find(name))
        return found if view and found and view.allows(found) else None

    async def registered(self, scope: Scope, tool_id: str, action: str | None) -> AnyTool:
        """A project's own tool, even if a script has taken its name."""
        view = await self._views.view(scope)
        tool = view.project.by_name.get(tool_id) if view else None
        if not (view and tool and tool.tool_id == tool_id):
            raise NotFound("Tool not found")
        if action is None:
            return tool
        if not isinstance(tool, McpServer):
            raise BadRequest("'action' is for mcp tools only, and this is an http tool")
        if not (found := view.action(tool, action)):
            raise NotFound(f"The tool offers no action '{action}'")
        return found

    async def listing(self, scope: Scope, context: Mapping[str, str], *, deferred: bool = False) -> Listing:
        """The active tools or, with `deferred`, all that can be called."""
        scripts = await self._views.scripts(scope)
        natives = {id: tool for id, tool in native_tools().items() if tool.listed}
        listing = Listing(list((natives | {script.id: script for script in scripts.tools}).values()))
        if not (view := await self._views.view(scope)):
            return listing
        active = await self._active(scope, view)
        if deferred and view.bound is None:
            active = {(tool.tool_id, None) for tool in view.project.tools}
        ids = {tool_id for tool_id, _ in active}
        tools = [tool for tool in view.project.tools if tool.tool_id in ids]
        listing.tools += [t for t in tools if not (isinstance(t, McpServer) or view.is_shadowed(t))]
        servers = [tool for tool in tools if isinstance(tool, McpServer)]
        for server, offer in zip(servers, await self._offers(view, servers, context), strict=True):
            listing.tools += [action for action in offer.actions if _is_active(action, active)]
            if offer.error:
                listing.unavailable[server.id] = offer.error
        return listing

    async def search(self, call: Call, query: str, limit: int) -> list[AnyTool]:
        scripts, view = await self._views.scripts(call.scope), await self._views.view(call.scope)
        indexes, skip = [await scripts.index()], set[str]()
        if view and view.bound is None:
            active = await self._active(call.scope, view)
            whole = (view.project.by_name.get(tool_id) for tool_id, action in active if action is None)
            skip |= {tool.id for tool in whole if tool and not view.is_shadowed(tool)}
            indexes.append(await view.project.index())
            servers = view.project.servers
            for server, offer in zip(servers, await self._offers(view, servers, call.context), strict=True):
                offer.index = offer.index or await asyncio.to_thread(Index, offer.actions)
                indexes.append(offer.index)
                skip |= {action.id for action in offer.actions if _is_active(action, active)}
                if offer.error:
                    call.notices.append(f"The tools of '{server.id}' were not searched. {offer.error}.")
        return rank(indexes, query, limit, skip)

    async def activate(self, call: Call, tool_id: str) -> list[AnyTool]:
        tool, view = await self.resolve(call.scope, tool_id), await self._views.view(call.scope)
        if not (view and isinstance(tool, StoredTool | McpAction) and tool.tool_id in view.project.by_name):
            return [tool] if tool else []
        tools: list[AnyTool] = [tool]
        action = tool.action if isinstance(tool, McpAction) else None
        if isinstance(server := view.project.by_name[tool.tool_id], McpServer):
            [offer] = await self._offers(view, [server], call.context)
            tools = [offered for offered in offer.actions if action in (None, offered.action)]
            if offer.error and not tools:
                raise ToolError("upstream_unavailable", offer.error)
        if tools and view.bound is None:
            await self._installation.database.run(
                registry.tools.activate, call.owner.user_id, tool.tool_id, action
            )
        return tools

    async def _active(self, scope: Scope, view: View) -> Active:
        if view.bound is not None:
            return {(tool_id, None) for tool_id in view.bound}
        if scope.user_id is None:
            return set()
        return await self._installation.database.peek(
            registry.tools.activations, scope.user_id, view.project_id
        )

    async def _offers(self, view: View, servers: list[McpServer], context: Mapping[str, str]) -> list[Offer]:
        listings = self._installation.part(mcp_listings)
        return await asyncio.gather(*(listings.offer(view, server, context) for server in servers))

    async def _shortened_action(self, view: View, name: str) -> McpAction | None:
        if not (view.project.servers and is_shortened(name)) or name in view.project.by_name:
            return None
        known = await self._installation.database.peek(registry.tools.actions_named, name, view.project_id)
        for tool_id, action in known:
            found = view.find(f"{tool_id}/{action}")
            if isinstance(found, McpAction) and exported_name(found.id) == name:
                return found
        return None


def _is_active(action: McpAction, active: Active) -> bool:
    return (action.tool_id, None) in active or (action.tool_id, action.action) in active
