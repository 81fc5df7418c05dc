"""Buries dead workers, and puts back in Redis what SQL says is waiting.

Every API and worker process runs one, so calls still end when no worker is left.
"""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, suppress

import redis
import structlog

from toolbelt.caps import CallCaps
from toolbelt.errors import Unavailable
from toolbelt.identity import Owner
from toolbelt.installation import Installation
from toolbelt.periodic import every, in_background
from toolbelt.queue.connection import Redis
from toolbelt.queue.notices import Notices, Topic
from toolbelt.queue.queues import Queues
from toolbelt.store import recovery, workers
from toolbelt.store.workers import LEASE_SECONDS

WATCH_SECONDS = 0.5
BLIND_SECONDS = 2
"""A longer gap between two looks means an outage, a freeze or a step of the clock."""
SWEEP_SECONDS = 1
URGENT_CALLS = 200
"""How many calls an ordinary sweep enqueues again."""
FULL_SWEEP_SECONDS = 60
SETTLED_SECONDS = 1
"""A younger call is probably still on its way to a worker."""

log = structlog.get_logger()


class Witness:
    """Says which workers are dead. Silence counts only if the witness could have heard them."""

    def __init__(self) -> None:
        self._looked_at: float | None = None
        self._sure_at = 0.0

    def dead(self, now: float, heartbeats: dict[str, float]) -> list[str]:
        if self._looked_at is None:
            self._sure_at = now + BLIND_SECONDS
        elif abs(now - self._looked_at) > BLIND_SECONDS:
            self._sure_at = now + LEASE_SECONDS
        self._looked_at = now
        if now < self._sure_at:
            return []
        return [worker_id for worker_id, at in heartbeats.items() if abs(now - at) > LEASE_SECONDS]


class Sweeper:
    def __init__(self, installation: Installation) -> None:
        self._database = installation.database
        self._redis = installation.part(Redis)
        self._queues = installation.part(Queues)
        self._notices = installation.part(Notices)
        self._max_running = CallCaps().max_running_calls
        self._witness = Witness()
        self._seen: dict[str, float] = {}

    def running(self) -> AbstractAsyncContextManager[None]:
        return in_background(every(WATCH_SECONDS, self._watch), every(SWEEP_SECONDS, self._sweep))

    async def bury(self, worker_id: str, heartbeat_at: float | None = None) -> bool:
        changed = await self._database.run(recovery.bury, worker_id, heartbeat_at)
        if changed is None:
            return False
        self._announce(changed)
        await self.enqueue_all()
        return True

    async def enqueue_all(self) -> None:
        await self._enqueue(time.time(), 2**31)

    async def enqueue_workspace(self, owner: Owner) -> None:
        """After a release, since its calls may be in the queue of the worker that had it."""
        for routed in await self._database.read(recovery.due_in_workspace, self._max_running, owner):
            self._queues.enqueue(routed)

    async def _watch(self) -> None:
        with suppress(Unavailable):
            now, heartbeats = await self._database.peek(workers.heartbeats)
            if any(now - at > BLIND_SECONDS for at in heartbeats.values()):
                # A database that is slow to write stops the heartbeats, so it must blind the witness too.
                now, heartbeats = await self._database.step(workers.heartbeats)
            for worker_id in self._witness.dead(now, heartbeats):
                if await self.bury(worker_id, heartbeats[worker_id]):
                    log.warning("worker_buried", worker_id=worker_id)
            self._drop_queues(now, heartbeats)

    def _drop_queues(self, now: float, heartbeats: dict[str, float]) -> None:
        """Some time after a worker has gone, since a call that was routed just before may yet arrive."""
        self._seen |= dict.fromkeys(heartbeats, now)
        for worker_id in [each for each, at in self._seen.items() if now - at > LEASE_SECONDS]:
            self._queues.drop(worker_id)
            del self._seen[worker_id]

    async def _sweep(self) -> None:
        with suppress(Unavailable):
            if not await self._database.peek(recovery.any_under_way):
                return
            if not await self._my_turn("sweep", SWEEP_SECONDS * 0.9):
                return
            while await self._database.read(recovery.any_overdue):
                self._announce(await self._database.run(recovery.settle_overdue))
            # A Redis that comes back empty has lost this key too.
            if await self._my_turn("full-sweep", FULL_SWEEP_SECONDS, otherwise=False):
                await self.enqueue_all()
            else:
                await self._enqueue(time.time() - SETTLED_SECONDS, URGENT_CALLS)

    async def _my_turn(self, name: str, seconds: float, *, otherwise: bool = True) -> bool:
        with suppress(redis.RedisError, OSError):
            async with asyncio.timeout(SWEEP_SECONDS):
                key = f"{self._redis.prefix}turn:{name}"
                return bool(await self._redis.client.set(key, "", nx=True, px=int(seconds * 1000)))
        return otherwise

    async def _enqueue(self, before: float, limit: int) -> None:
        due = await self._database.read(recovery.due, self._max_running, before, limit)
        for number, routed in enumerate(due, 1):
            self._queues.enqueue(routed)
            if number % URGENT_CALLS == 0:
                await asyncio.sleep(0)

    def _announce(self, execution_ids: list[str]) -> None:
        for execution_id in execution_ids:
            self._notices.publish(Topic.CHANGED, execution_id)
