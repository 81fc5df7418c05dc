"""The library's sandboxes. Docker is not needed, or even imported, until a call uses one."""

import asyncio
import secrets
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from sandbox_images.runner.files.paths import DRAFT
from toolbelt.convert.converter import Collect, Conversion, Converter, Document, Options, whole
from toolbelt.errors import SetupError
from toolbelt.files.sandboxed import SandboxFiles
from toolbelt.sandbox.runner import Command, CommandResult, Program, ProgramResult
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.tools.call import Call, Gate

if TYPE_CHECKING:
    from toolbelt.sandbox.containers import Containers
    from toolbelt.sandbox.workspace import Workspace


class Docker:
    """A `Runner` and a `Converter`. /workspace is `root` or, without one, a volume that `aclose` removes."""

    def __init__(self, root: Path | None, organization_id: str) -> None:
        self._root, self._organization_id = root, organization_id
        self._starting = asyncio.Lock()
        self._started = AsyncExitStack()
        self._containers: Containers | None = None
        self._workspace: Workspace | None = None
        self._converter: Converter | None = None

    async def run(self, command: Command, call: Call) -> CommandResult:
        return await (await self._open(call)).run(command, call)

    async def execute(self, program: Program, call: Call) -> ProgramResult:
        return await (await self._open(call)).execute(program, call)

    async def sandbox(self, image: str = "python", call: Call | None = None) -> Sandbox:
        assert call, "only the service works on a workspace outside a call"
        return await (await self._open(call)).sandbox(image, call)

    async def convert(
        self, call: Call, document: Document, options: Options, collect: Collect = whole
    ) -> Conversion:
        from toolbelt.convert.sandboxed import SandboxedConverter

        with call.clock_stopped():
            async with self._starting:
                if self._converter is None:
                    self._converter = converter = SandboxedConverter(await self._connect())
                    self._started.push_async_callback(converter.aclose)
        return await self._converter.convert(call, document, options, collect)

    async def aclose(self) -> None:
        async with self._starting:
            await self._started.aclose()

    async def _connect(self) -> "Containers":
        from toolbelt.sandbox import engine
        from toolbelt.sandbox.containers import Containers

        if self._containers is None:
            client = await asyncio.to_thread(engine.connect)
            self._started.callback(client.close)
            self._containers = Containers(client, "library", secrets.token_hex(8))
            self._started.push_async_callback(_remove_everything, self._containers)
        return self._containers

    async def _open(self, call: Call) -> "Workspace":
        if self._workspace is None:
            with call.clock_stopped():
                async with self._starting:
                    self._workspace = self._workspace or await self._start(call)
        return self._workspace

    async def _start(self, call: Call) -> "Workspace":
        from toolbelt.egress.proxy import connection_handler
        from toolbelt.sandbox.workspace import Workspace

        containers = await self._connect()
        volume = str(self._root or await containers.create_volume())
        workspace = Workspace(containers, volume, None, connection_handler(self._organization_id, Gate()))
        self._started.push_async_callback(workspace.close)
        if self._root and not await _shares(self._root, SandboxFiles(workspace), call):
            await workspace.close()
            raise SetupError(
                f"The Docker engine cannot see {self._root}, so bash would miss the files there. "
                "Use an engine on this machine that shares the folder, or leave out workspace_root"
            )
        return workspace


async def _shares(root: Path, files: SandboxFiles, call: Call) -> bool:
    """An engine on another machine mounts an empty folder of the same name, and says nothing."""
    with suppress(OSError), NamedTemporaryFile(dir=root, prefix=DRAFT) as probe:
        return bool(await files.perform(call, "exists", Path(probe.name).name))
    return bool((await files.perform(call, "list", "."))["entries"])


async def _remove_everything(containers: "Containers") -> None:
    for container in await containers.list_containers(containers.worker_id):
        await containers.remove_container(container.id)
    for volume in await containers.list_volumes(containers.worker_id):
        await containers.remove_volume(volume.id)
