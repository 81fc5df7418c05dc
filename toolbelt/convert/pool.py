"""Warm `convert` containers. Once one has seen a document, it belongs to that organisation."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any

from pydantic import Field

from toolbelt.errors import ToolbeltError
from toolbelt.sandbox.containers import Containers, runner_command
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.settings import Section


class ConvertSettings(Section):
    """Conversion."""

    convert_memory_mb: int = Field(2048, ge=128)
    """Memory for converting one document."""
    convert_parallel: int = Field(4, ge=1)
    """Documents, and as many web pages, that a worker converts at once for one organisation."""
    convert_idle_sandboxes: int = Field(8, ge=1)
    """Idle converters that a worker keeps. Past that, it stops the one unused for longest."""
    convert_idle_seconds: float = Field(300, gt=0)
    """How long an unused converter is kept."""


class ConverterPool:
    def __init__(self, containers: Containers, settings: ConvertSettings) -> None:
        self._containers = containers
        self._settings = settings
        self._idle: list[tuple[str, Sandbox, asyncio.TimerHandle]] = []
        """Each with its organisation, the least recently used first."""
        self._spare: asyncio.Task[Sandbox] | None = None
        self._spare_timer: asyncio.TimerHandle | None = None
        self._closing: set[asyncio.Task[None]] = set()

    async def take(self, organization_id: str) -> Sandbox:
        """A sandbox for the caller alone, until it is given back or discarded."""
        sandbox = self._take_idle(organization_id) or await self._take_unused()
        self._spare = self._spare or asyncio.create_task(self._start())
        if self._spare_timer:
            self._spare_timer.cancel()
        self._spare_timer = asyncio.get_running_loop().call_later(
            self._settings.convert_idle_seconds, self._drop_spare
        )
        return sandbox

    def give_back(self, organization_id: str, sandbox: Sandbox) -> None:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(self._settings.convert_idle_seconds, self._expire, sandbox)
        self._idle.append((organization_id, sandbox, timer))
        if len(self._idle) > self._settings.convert_idle_sandboxes:
            self._expire(self._idle[0][1])

    def discard(self, sandbox: Sandbox) -> None:
        """Also ends whatever it is doing."""
        self._in_background(sandbox.close())

    async def aclose(self) -> None:
        self._drop_spare()
        while self._idle:
            self._expire(self._idle[0][1])
        await asyncio.gather(*self._closing, return_exceptions=True)

    def _take_idle(self, organization_id: str) -> Sandbox | None:
        for owner, sandbox, _ in reversed(self._idle):
            if owner == organization_id and sandbox.alive:
                self._unlist(sandbox)
                return sandbox
        return None

    async def _take_unused(self) -> Sandbox:
        spare, self._spare = self._spare, None
        if spare:
            with contextlib.suppress(ToolbeltError):
                if (sandbox := await spare).alive:
                    return sandbox
        return await self._start()

    async def _start(self) -> Sandbox:
        memory_mb = self._settings.convert_memory_mb
        sandbox = await self._containers.start(
            "convert", memory_mb=memory_mb, command=runner_command("convert")
        )
        try:
            await sandbox.call("operations.start")
        except BaseException:
            self.discard(sandbox)
            raise
        return sandbox

    def _unlist(self, sandbox: Sandbox) -> None:
        index = next(index for index, entry in enumerate(self._idle) if entry[1] is sandbox)
        self._idle.pop(index)[2].cancel()

    def _expire(self, sandbox: Sandbox) -> None:
        self._unlist(sandbox)
        self.discard(sandbox)

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            self._in_background(_close_when_started(spare))

    def _in_background(self, closing: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(closing)
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)


async def _close_when_started(starting: asyncio.Task[Sandbox]) -> None:
    with contextlib.suppress(ToolbeltError):
        await (await starting).close()
