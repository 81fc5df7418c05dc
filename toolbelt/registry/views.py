"""Reads the registry, once for each revision of an organisation."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sqlmodel import Session

from toolbelt.errors import NotFound
from toolbelt.recent import Recent
from toolbelt.registry.http_tool import HttpTool
from toolbelt.registry.mcp.tool import McpServer
from toolbelt.registry.script_tool import ScriptTool
from toolbelt.registry.stored_tool import StoredTool
from toolbelt.registry.toolset import Toolset, View
from toolbelt.store import registry
from toolbelt.tools.scope import Scope

if TYPE_CHECKING:
    from toolbelt.installation import Installation

T = TypeVar("T")
_NONE = Toolset(())


class Views:
    def __init__(self, installation: "Installation") -> None:
        self._installation = installation
        self._reads: Recent[tuple[str, str, str], tuple[int, asyncio.Future[Any]]] = Recent(4096)

    async def scripts(self, scope: Scope) -> Toolset:
        return await self._read(scope, "scripts", "", self._load_scripts)

    async def view(self, scope: Scope) -> View | None:
        """None without a project or an agent. Raises `NotFound` for one that is not the caller's."""
        project_id, bound = scope.project_id, None
        if scope.agent_id:
            agent_project_id, bound = await self._read(scope, "agent", scope.agent_id, _load_agent)
            if project_id not in (None, agent_project_id):
                raise NotFound("Agent not found")
            project_id = agent_project_id
        if not project_id:
            return None
        project = await self._read(scope, "project", project_id, self._load_project)
        return View(await self.scripts(scope), project_id, project, bound)

    async def _read(
        self, scope: Scope, kind: str, id: str, load: Callable[[Session, str, str, T | None], T]
    ) -> T:
        """Callers that arrive together share one read, which is given the value before it."""
        key = (scope.organization_id, kind, id)
        revision, read = self._reads.get(key) or (-1, None)
        failed = read is not None and read.done() and (read.cancelled() or read.exception() is not None)
        if read is None or failed or revision < scope.revision:
            before = read.result() if read and read.done() and not failed else None
            reading = self._installation.database.read(load, scope.organization_id, id, before)
            _, read = self._reads.put(key, (scope.revision, asyncio.ensure_future(reading)))
        return cast(T, read.result() if read.done() else await asyncio.shield(read))

    def _load_scripts(
        self, session: Session, organization_id: str, _: str, before: Toolset | None
    ) -> Toolset:
        rows = registry.scripts.listing(session, organization_id)
        if {row.fingerprint for row in rows} == (before or _NONE).by_fingerprint.keys():
            return before or _NONE
        return Toolset(ScriptTool(self._installation, organization_id, row) for row in rows)

    def _load_project(
        self, session: Session, organization_id: str, project_id: str, before: Toolset | None
    ) -> Toolset:
        known = (before or _NONE).by_fingerprint
        kept, rows = registry.tools.changes(session, organization_id, project_id, known)
        tools: list[StoredTool] = [known[fingerprint] for fingerprint in kept]
        for row in rows:
            kind = McpServer if row.type == "mcp" else HttpTool
            tools.append(kind(self._installation, organization_id, row))
        return (before or _NONE) if len(tools) == len(kept) == len(known) else Toolset(tools, before)


def _load_agent(session: Session, organization_id: str, agent_id: str, _: Any) -> tuple[str, frozenset[str]]:
    agent = registry.agents.find(session, organization_id, agent_id)
    return agent.row.project_id, frozenset(agent.tool_ids)
