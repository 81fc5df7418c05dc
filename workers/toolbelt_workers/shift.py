"""A worker's time under one id: from joining until it drains, is buried, or its engine comes or goes."""

import asyncio
import os
import secrets
import socket
import tempfile
import time
from collections.abc import Coroutine
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any

import structlog

from toolbelt.errors import Unavailable
from toolbelt.installation import Installation
from toolbelt.periodic import every, in_background, logged
from toolbelt.queue.connection import RETRY_SECONDS
from toolbelt.queue.sweeper import Sweeper
from toolbelt.store import recovery, workers
from toolbelt.store.workers import HEARTBEAT_SECONDS, State, WorkerRow
from toolbelt.tools.definition import Place
from toolbelt_workers.consumers import Consumers
from toolbelt_workers.executor import Executor
from toolbelt_workers.holdings import Holdings
from toolbelt_workers.orphans import Orphans
from toolbelt_workers.settings import WorkerSettings
from toolbelt_workers.site import Site

TEND_SECONDS = 0.5
ORPHAN_SECONDS = 60
LAST_SAVES_SECONDS = 45
ALIVE_FILE = Path(tempfile.gettempdir(), f"toolbelt-worker-{os.getpid()}.alive")
"""Touched at each heartbeat, for a container's health check."""

log = structlog.get_logger()


class Ending(StrEnum):
    DRAIN = "drain"
    ENGINE_LOST = "engine_lost"
    BURIED = "buried"


class Shift:
    def __init__(self, installation: Installation, places: list[Place], engine_id: str | None) -> None:
        self.id = f"worker_{secrets.token_hex(6)}"
        self.hurry = asyncio.Event()
        """Set to stop waiting for running calls."""
        self._installation = installation
        self._database = installation.database
        self._places = places
        self._settings = WorkerSettings()
        self._site = Site(installation, self.id, engine_id) if engine_id else None
        if self._site:
            self._site.containers.worker_id = self.id
        self._serves = self._site if Place.SANDBOX in places else None
        self._orphans = self._site and Orphans(self._site)
        self._holdings = Holdings(self._serves)
        self._executor = Executor(installation, self.id, self._holdings)
        self._consumers = Consumers(installation, self.id, places, self._executor)
        self._ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._buried = asyncio.Event()
        self._state = State.STARTING
        self._colleagues: set[str] = set()
        self._someone_left = asyncio.Event()

    def end(self, ending: Ending) -> None:
        if not self._ending.done():
            self._ending.set_result(ending)

    async def run(self) -> None:
        if not await self._join():
            return
        async with in_background(every(HEARTBEAT_SECONDS, self._beat)):
            self._consumers.start()
            async with in_background(*self._duties()):
                ending = await self._ending
                self._state, self._holdings.draining = State.DRAINING, True
                log.info("worker_leaving", worker_id=self.id, reason=ending.value)
                stopping = asyncio.create_task(self._consumers.stop())
            await self._wind_down(ending, stopping)
        with logged("worker_left_its_row"):
            await self._installation.part(Sweeper).bury(self.id)
        ALIVE_FILE.unlink(missing_ok=True)
        if self._orphans and ending != Ending.ENGINE_LOST:
            with logged("orphans_not_removed"):
                await self._orphans.remove_own()

    async def _join(self) -> bool:
        row = WorkerRow(
            id=self.id,
            heartbeat_at=0,
            host=socket.gethostname(),
            pid=os.getpid(),
            queues=",".join(self._places),
            engine_id=self._serves.engine_id if self._serves else None,
            max_workspaces=self._settings.worker_workspaces if self._serves else 0,
        )
        while not self._ending.done():
            with suppress(Unavailable):
                await self._database.run(workers.join, row)
                log.info("worker_joined", worker_id=self.id, pid=row.pid, queues=row.queues)
                return True
            await asyncio.sleep(RETRY_SECONDS)
        return False

    def _duties(self) -> list[Coroutine[Any, Any, None]]:
        duties = [self._become_ready()]
        if self._orphans:
            duties.append(self._clear_up(self._orphans))
        if self._serves:
            duties += [self._serves.pool.keep_full(), every(TEND_SECONDS, self._tend)]
        return duties

    async def _become_ready(self) -> None:
        while self._serves and not self._serves.pool.proven:
            await asyncio.sleep(0.02)
        self._state = State.READY
        self._consumers.pause_new_workspaces(False)
        await self._beat()

    async def _beat(self) -> None:
        counts = {
            "running": len(self._executor.calls),
            "workspaces": len(self._holdings),
            "pool": len(self._serves.pool.ready) if self._serves else 0,
        }
        with suppress(Unavailable):
            if not await self._database.step(workers.beat, self.id, self._state, **counts):
                self._buried.set()
                self.end(Ending.BURIED)
                return
            ALIVE_FILE.touch()
            colleagues = set((await self._database.peek(workers.heartbeats))[1])
            if self._colleagues - colleagues:
                self._someone_left.set()
            self._colleagues = colleagues
            if self._executor.calls:
                for execution_id in await self._database.peek(recovery.cancelled, self.id):
                    self._executor.cancel(execution_id)

    async def _tend(self) -> None:
        """A worker that is full or still starting leaves new workspaces to any other that has room."""
        holdings = self._holdings
        await holdings.tend()
        unfit = holdings.full or self._state != State.READY
        others = await self._database.read(workers.alive) if unfit else []
        room_elsewhere = any(worker.has_room for worker in others if worker.id != self.id)
        self._consumers.pause_new_workspaces(room_elsewhere or not holdings.can_take)

    async def _clear_up(self, orphans: Orphans) -> None:
        while True:
            self._someone_left.clear()
            with logged("orphans_not_removed"):
                await orphans.remove()
            with logged("workspaces_not_rescued"):
                await self._holdings.rescue()
            with suppress(TimeoutError):
                async with asyncio.timeout(ORPHAN_SECONDS):
                    await self._someone_left.wait()

    async def _wind_down(self, ending: Ending, stopping: asyncio.Task[None]) -> None:
        if ending != Ending.DRAIN:
            await self._holdings.drop()
        if ending == Ending.ENGINE_LOST and self._serves:
            with logged("leases_not_released"):
                await self._database.run(recovery.leave_engine, self.id, self._serves.engine_id)
        deadline = time.monotonic() + self._settings.drain_seconds + LAST_SAVES_SECONDS
        async with in_background(self._holdings.drain()):
            await stopping
            await _first(
                self._settings.drain_seconds, self._executor.idle(), self.hurry.wait(), self._buried.wait()
            )
            abandoning = asyncio.create_task(self._executor.abandon())
        await _first(deadline - time.monotonic(), self._holdings.drain(), self._buried.wait())
        await self._holdings.drop()
        await abandoning
        if self._serves:
            await self._serves.pool.close()


async def _first(seconds: float, *waits: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(wait) for wait in waits]
    await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
