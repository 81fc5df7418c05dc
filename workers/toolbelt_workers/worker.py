"""The worker process: one shift after another, until it is told to stop."""

import asyncio
import gc
import importlib
import pkgutil
import signal
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, update_wrapper
from typing import Any

import structlog

from toolbelt.egress.guard import Guard
from toolbelt.egress.mirrors import sandbox_network
from toolbelt.installation import Installation
from toolbelt.periodic import every, in_background, logged
from toolbelt.policy.service import policies
from toolbelt.queue.sweeper import Sweeper
from toolbelt.sandbox import engine_status
from toolbelt.tools.definition import Place
from toolbelt.tools.native import native_tools
from toolbelt_workers import chores
from toolbelt_workers.shift import Ending, Shift

THREADS = 256
"""Started as needed. With asyncio's handful, slow calls to Docker would hold up the heartbeat."""
PROBE_SECONDS = 1

log = structlog.get_logger()


class Worker:
    def __init__(self, installation: Installation, places: list[Place]) -> None:
        self._installation = installation
        self._places = places
        self._client = installation.containers.client if places != [Place.NETWORK] else None
        self._shift: Shift | None = None
        self._stopping = False

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(THREADS))
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop)
        try:
            # Each of these refuses a mistake in its settings now, rather than at the first call.
            self._installation.part(policies)
            Guard()
            sandbox_network()
            native_tools()
            async with self._installation.part(Sweeper).running(), in_background(*self._chores()):
                gc.freeze()
                while not self._stopping:
                    await self._work_a_shift()
        finally:
            with logged("worker_not_closed"):
                await self._installation.aclose()

    def _stop(self) -> None:
        if self._shift:
            self._shift.end(Ending.DRAIN)
            if self._stopping:
                self._shift.hurry.set()
        self._stopping = True

    async def _work_a_shift(self) -> None:
        """While its engine is down, a worker serves only the queue that needs none."""
        engine_id = None
        if self._client:
            with logged("engine_unavailable"):
                engine_id = await engine_status.identity(self._client)
                # Converters outlast a shift, and would be taken for its orphans in the middle of a call.
                for left in (
                    await self._installation.containers.list_containers(self._shift.id) if self._shift else ()
                ):
                    await self._installation.containers.remove_container(left.id)
        places = [place for place in self._places if engine_id or place == Place.NETWORK]
        self._shift = shift = Shift(self._installation, places, engine_id)
        if not self._stopping:
            async with in_background(self._watch_engine(shift, answered=engine_id is not None)):
                await shift.run()

    async def _watch_engine(self, shift: Shift, answered: bool) -> None:
        differed = 0
        while self._client and differed < 2:
            await asyncio.sleep(PROBE_SECONDS)
            differed = differed + 1 if await engine_status.answers(self._client) != answered else 0
        if differed:
            shift.end(Ending.ENGINE_LOST if answered else Ending.DRAIN)

    def _chores(self) -> list[Coroutine[Any, Any, None]]:
        found = pkgutil.iter_modules(chores.__path__, f"{chores.__name__}.")
        modules = [importlib.import_module(module.name) for module in found]
        return [
            every(module.EVERY_SECONDS, update_wrapper(partial(module.run, self._installation), module.run))
            for module in modules
        ]
