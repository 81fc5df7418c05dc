"""The workspaces that this worker holds: taking leases, saving, and letting go of the idle."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from toolbelt.identity import Owner
from toolbelt.periodic import logged
from toolbelt.store import leases
from toolbelt.store.leases import Applicant
from toolbelt_workers.holding import Holding
from toolbelt_workers.site import Site

__all__ = ["Holding", "Holdings"]

MAX_LEAVING = 16
"""How many workspaces may still be saving, above the worker's limit, before it takes no more."""
RESCUE_SECONDS = 900
"""How soon a workspace that no call wants is tried again, if it could not be saved."""


class Holdings:
    def __init__(self, site: Site | None) -> None:
        """With no site, as on a worker that does not serve `sandbox`, it takes no lease."""
        self.draining = site is None
        self._site = site
        self._held: dict[str, Holding] = {}
        self._leasing: dict[str, asyncio.Task[None]] = {}
        self._leaving: set[Holding] = set()
        self._tried: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._held) - len(self._leaving)

    @property
    def full(self) -> bool:
        return not self._site or len(self) + len(self._leasing) >= self._site.settings.worker_workspaces

    @property
    def can_take(self) -> bool:
        return not self.full or (len(self._leaving) < MAX_LEAVING and len(self._idle()) > len(self._leasing))

    def get(self, workspace_key: str) -> Holding | None:
        holding = self._held.get(workspace_key)
        return holding if holding and not holding.closing else None

    async def lease(self, owner: Owner) -> Holding | None:
        key = owner.workspace_key
        if (holding := self._held.get(key)) and holding.closing:
            await holding.gone.wait()
        if (site := self._site) and not self.draining and key not in self._held:
            if key not in self._leasing:
                acquiring = self._acquire(site, owner, self._applicant(site))
                self._leasing[key] = asyncio.create_task(acquiring)
            await asyncio.shield(self._leasing[key])
        return self.get(key)

    async def tend(self) -> None:
        if not self._site:
            return
        now = time.monotonic()
        for holding in self._idle():
            # One that never started, having failed to, may do better on another worker.
            if not holding.started or now - holding.used_at > self._site.settings.idle_seconds:
                self._leave(holding)
        self._evict(self._site)
        for holding in list(self._held.values()):
            if holding.started and not holding.closing and holding not in self._leaving:
                if holding.save_at <= now:
                    self._in_background(holding.save_in_passing())
                await holding.confirm_notice()

    async def rescue(self) -> None:
        """Save what dead workers left on this engine, rather than wait for its next call."""
        if not (site := self._site):
            return
        self._tried = {key: at for key, at in self._tried.items() if time.monotonic() - at < RESCUE_SECONDS}
        for row in await site.database.read(leases.unattended, site.worker_id, site.engine_id):
            if self.full or row.key in self._held or row.key in self._tried:
                continue
            if (holding := await self.lease(row.owner)) and not holding.pins:
                self._tried[row.key] = time.monotonic()
                self._leaving.add(holding)
                await self._retire(holding, holding.used_at, start=True)

    async def drain(self) -> None:
        """Release each workspace as soon as its calls have ended. Returns when none is left."""
        self.draining = True
        while self._held or self._leasing or self._tasks:
            for holding in self._held.values():
                if not holding.pins and not holding.closing:
                    holding.closing = True
                    self._leaving.add(holding)
                    self._in_background(holding.release())
            await asyncio.sleep(0.02)

    async def drop(self) -> None:
        self.draining = True
        tasks = [*self._tasks, *self._leasing.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(holding.drop() for holding in list(self._held.values())))

    def _applicant(self, site: Site) -> Applicant:
        limits = site.settings.max_workspaces, site.settings.takeover_wait_seconds
        return Applicant(site.worker_id, site.engine_id, not self.full, self.can_take, *limits)

    async def _acquire(self, site: Site, owner: Owner, applicant: Applicant) -> None:
        try:
            if row := await site.database.run(leases.acquire, owner, applicant):
                self._evict(site, room_for=1)
                self._held[row.key] = Holding(site, row, self._forget)
        finally:
            del self._leasing[owner.workspace_key]

    def _idle(self) -> list[Holding]:
        return [h for h in self._held.values() if not h.pins and not h.closing and h not in self._leaving]

    def _evict(self, site: Site, room_for: int = 0) -> None:
        if (excess := len(self) + room_for - site.settings.worker_workspaces) > 0:
            for holding in sorted(self._idle(), key=lambda each: each.used_at)[:excess]:
                self._leave(holding)

    def _leave(self, holding: Holding) -> None:
        self._leaving.add(holding)
        self._in_background(self._retire(holding, holding.used_at))

    async def _retire(self, holding: Holding, used_at: float, *, start: bool = False) -> None:
        """The long part of the save is done while a call can still have the workspace, and keep it."""
        if holding.started or start:
            await holding.save_in_passing()
        if holding.closing:
            return
        if holding.pins or holding.used_at != used_at:
            self._leaving.discard(holding)
        else:
            holding.closing = True
            await holding.release()

    def _forget(self, holding: Holding) -> None:
        del self._held[holding.key]
        self._leaving.discard(holding)

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            with logged("workspace_not_released"):
                await work

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
