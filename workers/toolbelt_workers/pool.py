"""Started `python` sandboxes on empty volumes, so that a new workspace waits for nothing."""

import asyncio
from contextlib import AsyncExitStack, suppress

from toolbelt.periodic import logged
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.sandbox import Sandbox

STARTS_AT_ONCE = 8
REFILL_DELAY_SECONDS = 0.05
"""Lets the call that took a sandbox finish before the engine gets busy."""
CHECK_SECONDS = 2


class Pool:
    def __init__(self, containers: Containers, size: int) -> None:
        self.ready: list[Sandbox] = []
        self.proven = size == 0
        """A sandbox has started, or none is asked for."""
        self.volumes: set[str] = set()
        """Those made here that no workspace's row may name yet."""
        self.starts = asyncio.Semaphore(STARTS_AT_ONCE)
        self._containers = containers
        self._size = size
        self._taken = asyncio.Event()

    async def take(self) -> Sandbox:
        """The caller takes its volume out of `volumes` once a row names it, or else discards it."""
        self._taken.set()
        if sandbox := next((each for each in self.ready if each.alive), None):
            self.ready.remove(sandbox)
            return sandbox
        return await self._start()

    async def discard(self, sandbox: Sandbox) -> None:
        sandbox.channel.abort()
        await self._remove(str(sandbox.volume))

    async def keep_full(self) -> None:
        while True:
            self._taken.clear()
            with logged("pool_not_filled"):
                while dead := next((each for each in self.ready if not each.alive), None):
                    self.ready.remove(dead)
                    await self.discard(dead)
                while len(self.ready) < self._size:
                    self.ready.append(await self._start())
                    self.proven = True
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    await self._taken.wait()
                await asyncio.sleep(REFILL_DELAY_SECONDS)

    async def close(self) -> None:
        ready, self.ready = self.ready, []
        await asyncio.gather(*map(self.discard, ready))

    async def _start(self) -> Sandbox:
        async with self.starts, AsyncExitStack() as undo:
            volume = await self._containers.create_volume()
            self.volumes.add(volume)
            undo.push_async_callback(self._remove, volume)
            sandbox = await self._containers.start("python", volume)
            undo.callback(sandbox.channel.abort)
            await sandbox.warm()
            undo.pop_all()
        return sandbox

    async def _remove(self, volume: str) -> None:
        self.volumes.discard(volume)
        with logged("volume_not_removed"):
            await self._containers.remove_volume(volume)
