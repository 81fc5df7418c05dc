"""What MCP servers offer, remembered for a while, so that a slow or dead one holds up nothing else."""

import asyncio
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from toolbelt.errors import ToolbeltError
from toolbelt.policy.service import policies
from toolbelt.recent import Recent
from toolbelt.registry.mcp.sessions import Server, mcp_sessions
from toolbelt.registry.mcp.tool import McpAction, McpServer
from toolbelt.registry.stored_tool import Json
from toolbelt.registry.toolset import View
from toolbelt.store import registry
from toolbelt.tasks import Tasks
from toolbelt.tools.deferred import Index
from toolbelt.tools.export import exported_name

if TYPE_CHECKING:
    from toolbelt.installation import Installation

FRESH_SECONDS, FRESH_AFTER_FAILURE_SECONDS = 30, 2
FIRST_WAIT_SECONDS, LATER_WAIT_SECONDS = 4, 0.5
GIVE_UP_SECONDS = 30


@dataclass
class Offer:
    actions: list[McpAction] = field(default_factory=list)
    error: str | None = None
    """Why the server could not be listed."""
    index: Index | None = None


@dataclass
class _Listing:
    entries: list[Json] = field(default_factory=list)
    error: str | None = "The MCP server has not answered yet"
    stale_at: float = 0
    wait_until: float = 0
    refresh: asyncio.Future[None] | None = None
    named: tuple[Hashable, Offer] | None = None


class McpListings:
    def __init__(self, installation: "Installation") -> None:
        self._installation = installation
        self._listings: Recent[Hashable, _Listing] = Recent(512)
        self._refreshing = Tasks()

    async def offer(self, view: View, server: McpServer, context: Mapping[str, str]) -> Offer:
        try:
            reached = server.reached_with(context)
        except ToolbeltError as error:
            known = (view.action(server, action) for action in server.definition["actions"] or ())
            return await self._remembered(server, Offer([a for a in known if a], error.message))
        listing = await self._current(reached)
        names = (view.scripts, view.project)
        if not listing.named or listing.named[0] != names:
            entries = listing.entries
            actions = (view.action(server, entry["name"], entry) for entry in entries)
            offer = await self._remembered(server, Offer([a for a in actions if a], listing.error))
            listing.named = (names, offer) if listing.entries is entries else None
            return offer
        return listing.named[1]

    async def aclose(self) -> None:
        for task in self._refreshing:
            task.cancel()
        await asyncio.gather(*self._refreshing, return_exceptions=True)

    async def _remembered(self, server: McpServer, offer: Offer) -> Offer:
        shortened = {name: a.action for a in offer.actions if (name := exported_name(a.id)) != a.id}
        if shortened:
            await self._installation.database.run(registry.tools.remember_actions, server.tool_id, shortened)
        return offer

    async def _current(self, server: Server) -> _Listing:
        listing = self._listings.get(server.key) or self._listings.put(server.key, _Listing())
        now = time.monotonic()
        if not listing.refresh and now >= listing.stale_at:
            listing.wait_until = now + (LATER_WAIT_SECONDS if listing.stale_at else FIRST_WAIT_SECONDS)
            listing.refresh = self._refreshing.start(self._refresh(server, listing))
        if listing.refresh and now < listing.wait_until:
            await asyncio.wait([listing.refresh], timeout=listing.wait_until - now)
        return listing

    async def _refresh(self, server: Server, listing: _Listing) -> None:
        gate = self._installation.part(policies).connection_gate(server.organization_id)
        sessions = self._installation.part(mcp_sessions)
        entries, failure = [], None
        try:
            async with asyncio.timeout(GIVE_UP_SECONDS):
                entries = await sessions.use(server, None, gate, lambda session: session.actions(gate))
        except TimeoutError:
            failure = f"The MCP server did not answer within {GIVE_UP_SECONDS} s"
        except ToolbeltError as error:
            failure = error.message
        finally:
            listing.refresh = None
        listing.stale_at = time.monotonic() + (FRESH_AFTER_FAILURE_SECONDS if failure else FRESH_SECONDS)
        if (entries, failure) != (listing.entries, listing.error):
            listing.entries, listing.error, listing.named = entries, failure, None


def mcp_listings(installation: "Installation") -> McpListings:
    return McpListings(installation)
