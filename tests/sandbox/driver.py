"""Calls the shell and code tools on a real workspace, as a worker does."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from toolbelt.belt.stores import TemporaryFiles
from toolbelt.files.sandboxed import SandboxFiles
from toolbelt.identity import Owner
from toolbelt.sandbox.workspace import Workspace
from toolbelt.stored_files import Kind
from toolbelt.tools.call import Call, Gate, NoEvents
from toolbelt.tools.native.code import CodeExecution
from toolbelt.tools.native.shell import Bash, ShellExec

OWNER = Owner("organization", "user")
BASH, SHELL_EXEC, CODE = Bash(), ShellExec(), CodeExecution()


class Recorder(NoEvents):
    def __init__(self):
        self.texts = []
        self.started = asyncio.Event()

    def output(self, stream, text):
        self.texts.append((stream, text))
        self.started.set()


class Driver:
    def __init__(self, workspace):
        self.workspace = workspace
        self.runner, self.files, self.stored_files = workspace, SandboxFiles(workspace), TemporaryFiles()

    @classmethod
    @asynccontextmanager
    async def open(cls, containers, volume=None, **options):
        own_volume = volume or await containers.create_volume()
        driver = cls(Workspace(containers, own_volume, **options))
        try:
            yield driver
        finally:
            driver.stored_files.close()
            await driver.workspace.close()
            if not volume:
                await containers.remove_volume(own_volume)

    def call(self, limit=15, gate=None):
        return Call("call", OWNER, self, limit, gate=gate or Gate(), events=Recorder())

    async def perform(self, tool, call=None, limit=15, **arguments):
        """The result's fields and the outcome's, together."""
        call = call or self.call(limit)
        outcome = await call.perform(tool, tool.parse(arguments))
        fields = {"error": outcome.error, "code": outcome.error_code, "notice": outcome.notice}
        return SimpleNamespace(
            **{"value": None, **(outcome.result or {})}, **fields, events=call.events.texts
        )

    async def interrupted(self, tool, **arguments):
        """Cancels the call as soon as it has printed."""
        call = self.call()
        running = asyncio.create_task(self.perform(tool, call, **arguments))
        await asyncio.wait_for(call.events.started.wait(), 30)
        call.cancel()
        return await running

    async def bash(self, command, **options):
        return await self.perform(BASH, command=command, **options)

    async def sh(self, command, **options):
        return await self.perform(SHELL_EXEC, command=command, **options)

    async def run(self, language, code, **options):
        return await self.perform(CODE, language=language, code=code, **options)

    async def python(self, code, **options):
        return await self.run("python", code, **options)

    async def out(self, command):
        result = await self.bash(command)
        assert result.exit_code == 0, result
        return result.stdout

    async def until(self, condition):
        await self.out(f"until {condition}; do sleep .01; done")

    async def content(self, artifact):
        return b"".join(
            [piece async for piece in self.stored_files.read(OWNER, Kind.ARTIFACT, artifact["id"])]
        )
