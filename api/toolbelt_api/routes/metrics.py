"""Prometheus metrics for the whole installation, read at each scrape so that calls pay nothing for them."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)
from sqlmodel import Session

from toolbelt.errors import Forbidden, Unavailable
from toolbelt.installation import Installation
from toolbelt.queue.queues import Queues
from toolbelt.store import workers
from toolbelt.store.tally import Tally, live_counts
from toolbelt.tools.native import native_tools
from toolbelt_api.auth import Admin
from toolbelt_api.routes.workers import queue_depths
from toolbelt_api.state import Installed

BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)

root_router = APIRouter(tags=["Workers"])


class Metrics:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._tally = Tally()
        self._turn = asyncio.Lock()
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "toolbelt", registry=registry)

        def histogram(name: str, text: str, label: str) -> Histogram:
            return Histogram(name, text, [label], "toolbelt", registry=registry, buckets=BUCKETS_SECONDS)

        self._ended = Counter("executions", "Ended calls", ["tool", "outcome"], "toolbelt", registry=registry)
        self._wait = histogram("queue_wait_seconds", "From acceptance to the start of the run", "place")
        self._run = histogram("run_seconds", "From the start of the run to its end", "tool")
        self._depth = gauge("queue_depth", "Messages waiting in Redis", "queue")
        self._live = gauge("live_executions", "Calls that have not ended", "status", "place")
        self._workers = gauge("workers", "Live workers", "state")
        self._pool = gauge("pool_sandboxes", "Sandboxes started ahead", "worker")
        self._workspaces = gauge("held_workspaces", "Workspaces with a lease", "worker")

    async def render(self) -> bytes:
        async with self._turn:
            for gauge in (self._depth, self._live, self._workers, self._pool, self._workspaces):
                gauge.clear()
            worker_ids = await self._installation.database.read(self._observe)
            with suppress(Unavailable):
                for name, depth in (await queue_depths(self._installation.part(Queues), worker_ids)).items():
                    self._depth.labels(name).set(depth)
            return generate_latest(self._registry)

    def _observe(self, session: Session) -> list[str]:
        for ended in self._tally.advance(session):
            # Callers choose the other names, and each distinct label would be kept for good.
            tool = ended.tool if ended.tool in native_tools() else "other"
            self._ended.labels(tool, ended.error_code or "succeeded").inc()
            if ended.started_at:
                self._run.labels(tool).observe(ended.finished_at - ended.started_at)
            if ended.started_at and not ended.approval_id:
                self._wait.labels(ended.place).observe(ended.started_at - ended.created_at)
        for status, place, count in live_counts(session):
            self._live.labels(status, place).set(count)
        alive = workers.alive(session)
        for state in workers.State:
            self._workers.labels(state).set(sum(worker.state == state for worker in alive))
        for worker in alive:
            self._pool.labels(worker.id).set(worker.pool)
            self._workspaces.labels(worker.id).set(worker.workspaces)
        return [worker.id for worker in alive]


@root_router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(caller: Admin, installation: Installed) -> Response:
    """For the operator key. Counters start at this process's first scrape, and cover every organisation."""
    if not caller.is_operator:
        raise Forbidden("Metrics cover every organisation, so they need the operator key")
    return Response(await installation.part(Metrics).render(), media_type=CONTENT_TYPE_LATEST)
