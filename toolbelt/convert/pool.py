"""Warm `convert` containers. Once one has seen a document, it belongs to that organisation."""

import asyncio
import contextlib

from pydantic import Field

from toolbelt.errors import ToolbeltError
from toolbelt.idle import Idle
from toolbelt.sandbox.containers import Containers, runner_command
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.settings import Section
from toolbelt.tasks import Tasks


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
        self._idle = Idle(self.discard, settings.convert_idle_seconds, settings.convert_idle_sandboxes)
        self._spare: asyncio.Task[Sandbox] | None = None
        self._spare_timer: asyncio.TimerHandle | None = None
        self._closing = Tasks()

    async def take(self, organization_id: str) -> Sandbox:
        """A sandbox for the caller alone, until it is given back or discarded."""
        sandbox = self._idle.take(organization_id, lambda each: each.alive) or await self._take_unused()
        self._spare = self._spare or asyncio.create_task(self._start())
        if self._spare_timer:
            self._spare_timer.cancel()
        self._spare_timer = asyncio.get_running_loop().call_later(
            self._settings.convert_idle_seconds, self._drop_spare
        )
        return sandbox

    def give_back(self, organization_id: str, sandbox: Sandbox) -> None:
        self._idle.keep(organization_id, sandbox)

    def discard(self, sandbox: Sandbox) -> None:
        """Also ends whatever it is doing."""
        self._closing.start(sandbox.close())

    async def aclose(self) -> None:
        self._drop_spare()
        self._idle.close_all()
        await asyncio.gather(*self._closing, return_exceptions=True)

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

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            self._closing.start(_close_when_started(spare))


async def _close_when_started(starting: asyncio.Task[Sandbox]) -> None:
    with contextlib.suppress(ToolbeltError):
        await (await starting).close()
