"""Open MCP sessions. One serves a single definition, user and set of headers, and no other."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from toolbelt.egress.guard import Guard
from toolbelt.egress.transport import GuardedTransport
from toolbelt.idle import Idle
from toolbelt.registry.headers import Credentials
from toolbelt.registry.upstream import upstream_error
from toolbelt.tasks import Tasks
from toolbelt.tools.call import Gate
from toolbelt.web.service import fetch

if TYPE_CHECKING:
    from toolbelt.installation import Installation
    from toolbelt.registry.mcp.session import McpSession

T = TypeVar("T")
IDLE_SECONDS = 120
MAX_IDLE_SESSIONS = 128
_CLOSING_SECONDS = 2


@dataclass(frozen=True)
class Server:
    organization_id: str
    fingerprint: str
    url: str
    credentials: Credentials

    @property
    def key(self) -> Hashable:
        return self.fingerprint, frozenset(self.credentials.headers.items())


class McpSessions:
    """A session serves one request at a time, so closing it after a failure harms no other call."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._idle: Idle[McpSession] = Idle(self._close, IDLE_SECONDS, MAX_IDLE_SESSIONS)
        self._closing = Tasks()

    async def use(
        self, server: Server, user_id: str | None, gate: Gate, work: Callable[["McpSession"], Awaitable[T]]
    ) -> T:
        if not self._idle:
            await asyncio.to_thread(importlib.import_module, "toolbelt.registry.mcp.session")
        from toolbelt.registry.mcp.session import McpSession, SessionLost

        key = (server.key, user_id)
        for session in (self._idle.take(key, lambda each: each.is_open), None):
            transport = GuardedTransport(self._guard, server.organization_id, gate)
            session = session or McpSession(server.url, server.credentials, transport)
            try:
                result = await work(session)
            except SessionLost:
                self._close(session)
            except BaseException:
                self._close(session)
                raise
            else:
                self._idle.keep(key, session)
                return result
        raise upstream_error("The MCP server forgot the session that it had just opened", status=404)

    async def aclose(self) -> None:
        self._idle.close_all()
        if self._closing:
            await asyncio.wait(self._closing, timeout=_CLOSING_SECONDS)

    def _close(self, session: "McpSession") -> None:
        self._closing.start(session.close())


def mcp_sessions(installation: "Installation") -> McpSessions:
    return McpSessions(installation.part(fetch).guard)
