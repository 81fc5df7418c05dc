"""A workspace's sandboxes: up to one for each image, all on one volume."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from docker.errors import DockerException

from toolbelt.sandbox.artifacts import collect_artifacts
from toolbelt.sandbox.channel import OnConnection
from toolbelt.sandbox.containers import START_SECONDS, Containers
from toolbelt.sandbox.dependencies import install
from toolbelt.sandbox.job import Job
from toolbelt.sandbox.output import KEPT_CHARACTERS
from toolbelt.sandbox.runner import IMAGE_OF, Command, CommandResult, Program, ProgramResult
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.sandbox.stream import SandboxLost
from toolbelt.tools.call import Call

HOME = "/workspace"


class Workspace:
    """The `Runner` that uses Docker. `volume` is as in `Containers.start`."""

    def __init__(
        self,
        containers: Containers,
        volume: str | None,
        first: Sandbox | None = None,
        on_connection: OnConnection | None = None,
        *,
        environment: Mapping[str, str] | None = None,
        kept_characters: int = KEPT_CHARACTERS,
    ) -> None:
        self.containers = containers
        self.volume = volume
        self.shell_directories: dict[str, str] = {}
        self._on_connection = on_connection
        self._environment = environment or {}
        self._kept_characters = kept_characters
        self._sandboxes: dict[str, Sandbox] = {}
        self._last_used: dict[str, Sandbox] = {}
        self._turns: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._closed = False
        if first:
            self._adopt(first)

    async def sandbox(self, image: str = "python", call: Call | None = None) -> Sandbox:
        """The live sandbox for an image, started if there is none."""
        sandbox = self._sandboxes.get(image)
        if sandbox is None or not sandbox.alive:
            with call.clock_stopped() if call else contextlib.nullcontext():
                async with self._turns["start", image]:
                    sandbox = await self._replace(image)
        return sandbox

    async def run(self, command: Command, call: Call) -> CommandResult:
        job = Job(call, CommandResult, self.containers.settings, self._kept_characters)
        image, request = command.image, {"code": command.command, "stdin": command.stdin}
        if not command.persistent:
            sandbox = await self._sandbox_for_job(image, call)
            return await job.run(sandbox, "commands.once", {**request, "cwd": command.cwd})
        async with self._turns["shell", image]:
            sandbox = await self._sandbox_for_job(image, call)
            if not command.restart:
                call.gate.check_directory(self.shell_directories.get(image, HOME))
            try:
                return await job.run(sandbox, "commands.shell", {**request, "restart": command.restart})
            finally:
                if job.ending.directory or not sandbox.alive:
                    self.shell_directories[image] = job.ending.directory or HOME

    async def execute(self, program: Program, call: Call) -> ProgramResult:
        language, limits = program.language, self.containers.settings
        job = Job(call, partial(ProgramResult, language=language), limits, self._kept_characters)
        request = {
            "language": language,
            "code": program.code,
            "stdin": program.stdin,
            "stateful": program.stateful,
        }
        async with self._turns["interpreter", language] if program.stateful else contextlib.nullcontext():
            sandbox = await self._sandbox_for_job(IMAGE_OF[language], call)
            if program.dependencies:
                await install(sandbox, program, call, limits)
            result = await job.run(sandbox, "programs.run", request)
        result.value = job.ending.value
        if self.volume and (job.ending.figures or job.ending.files or job.ending.left_out):
            await collect_artifacts(sandbox, job.ending, result, call)
        return result

    async def stop_processes(self) -> None:
        """End all user code, so that the files stop changing. The python sandbox can still read them."""
        for image, sandbox in list(self._sandboxes.items()):
            if image == "python" and sandbox.alive:
                await sandbox.call("commands.kill_all")
            else:
                await sandbox.close()

    async def close(self) -> None:
        """Remove the containers. The volume stays."""
        self._closed = True
        await asyncio.gather(*(sandbox.close() for sandbox in self._sandboxes.values()))

    async def _sandbox_for_job(self, image: str, call: Call) -> Sandbox:
        sandbox = await self.sandbox(image, call)
        if self._last_used.get(image, sandbox) is not sandbox:
            call.notices.append(
                f"The {image} sandbox was lost and replaced. Files in /workspace remain; its shell,"
                " variables, background jobs and /tmp are gone."
            )
        self._last_used[image] = sandbox
        return sandbox

    async def _replace(self, image: str) -> Sandbox:
        if self._closed:
            raise SandboxLost("The workspace was closed")
        if previous := self._sandboxes.get(image):
            if previous.alive:
                return previous
            with contextlib.suppress(DockerException, OSError):  # Starting will report a broken engine.
                await previous.close()
            self.shell_directories.pop(image, None)
        sandbox = await self.containers.start(image, self.volume)
        try:
            async with asyncio.timeout(START_SECONDS):
                await sandbox.warm(self._environment)
            if self._closed:
                raise SandboxLost("The workspace was closed")
        except BaseException:
            await sandbox.close()
            raise
        return self._adopt(sandbox)

    def _adopt(self, sandbox: Sandbox) -> Sandbox:
        sandbox.channel.on_connection = self._on_connection
        self._sandboxes[sandbox.image] = sandbox
        return sandbox
