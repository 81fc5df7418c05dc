"""Puts the native tools in a registry, on back ends that live in this process."""

import asyncio
import atexit
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from toolbelt.belt.docker import Docker
from toolbelt.belt.loop import Injected, block_at_exit, block_on, own_loop, run_on
from toolbelt.belt.registry import OWNER, RegistryDeferred, ToolRegistry
from toolbelt.belt.stores import InMemoryStore, TemporaryFiles
from toolbelt.convert.converter import Converter
from toolbelt.egress.fetch import Fetch
from toolbelt.egress.guarded import GuardedFetch
from toolbelt.errors import SetupError
from toolbelt.files.local import LocalFiles
from toolbelt.files.protocol import Files
from toolbelt.files.sandboxed import SandboxFiles
from toolbelt.sandbox.runner import Command, CommandResult, Program, ProgramResult, Runner
from toolbelt.stored_files import Kind, StoredFile, StoredFiles
from toolbelt.tools.call import Call, Handoff, Outcome
from toolbelt.tools.deferred import Deferred
from toolbelt.tools.definition import Capability, Tool
from toolbelt.tools.native import find_native, native_tools
from toolbelt.tools.native.memory import MemoryStore
from toolbelt.web.search import WebSearch
from toolbelt.web.shelf import MemoryShelf
from toolbelt.web.web import Web

_CLOSED = Outcome(error="The tool belt is closed", error_code="closed")


@dataclass(frozen=True)
class _Backends:
    runner: Runner
    files: Files
    stored_files: StoredFiles
    store: MemoryStore
    fetch: Fetch
    web: Web
    converter: Converter
    deferred: Deferred


class NativeToolBelt:
    """Close it, or use `with` or `async with`, to remove its sandboxes. It is also closed at exit.

    `runner`, `store` and `fetch` replace the Docker sandbox, the in-memory store and guarded HTTP. Their
    methods may be async or not. `deferred` names the native tools to leave for `tool_search` to find.
    """

    def __init__(
        self,
        registry: ToolRegistry,
        *,
        workspace_root: str | os.PathLike[str] | None = None,
        runner: Any = None,
        store: Any = None,
        fetch: Any = None,
        provider: str | None = None,
        api_keys: Mapping[str, str | None] | None = None,
        deferred: Collection[str] = (),
    ) -> None:
        root = None if workspace_root is None else Path(workspace_root).expanduser().resolve()
        if root and not root.is_dir():
            raise SetupError(f"workspace_root {str(root)!r} is not a folder")
        if unknown := [name for name in deferred if not find_native(name)]:
            raise SetupError(f"No native tool is named {unknown[0]!r}")
        self.registry = registry
        self._runner, self._store, self._fetch = runner, store, fetch
        self._docker = Docker(root, OWNER.organization_id)
        self._local_files = root and LocalFiles(root)
        self._memory, self._stored_files = InMemoryStore(), TemporaryFiles()
        self._guarded_fetch = GuardedFetch()
        keys = {name: key for name, key in (api_keys or {}).items() if key}
        self._web = WebSearch(MemoryShelf(), provider=provider, api_keys=keys)
        self._lanes: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._running: dict[asyncio.Task[Any] | None, Call] = {}
        self._closed = False
        self._pid = os.getpid()
        for tool in native_tools().values():
            if tool.listed:
                registry.add(tool, self._perform, deferred=tool in map(find_native, deferred))
        atexit.register(self._close_at_exit)

    def upload(self, name: str, data: bytes) -> StoredFile:
        """Keep a file for `document_to_markdown` or `file.write`, which take its `id` as `uploadId`."""
        return block_on(self._stored_files.put(OWNER, Kind.UPLOAD, name, data))

    def artifact_path(self, id: str) -> Path:
        """Where an artifact's bytes are until the belt closes."""
        return self._stored_files.path(Kind.ARTIFACT, id)

    def close(self) -> None:
        block_on(self._close())

    async def aclose(self) -> None:
        await run_on(own_loop(), self._close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _perform(self, call: Call, tool: Tool[Any, Any], arguments: Any) -> Outcome:
        # A program's figures are in the sandbox's /tmp, which the local folder does not hold.
        executes = Capability.EXECUTE in tool.touches(arguments).capabilities
        call.backends = _Backends(
            runner=_Runner(self._runner, self._docker),
            files=self._local_files if self._local_files and not executes else SandboxFiles(self._docker),
            stored_files=self._stored_files,
            store=_either(self._store, self._memory),
            fetch=_either(self._fetch, self._guarded_fetch),
            web=self._web,
            converter=self._docker,
            deferred=RegistryDeferred(self.registry),
        )
        return await run_on(own_loop(), self._run(call, tool, arguments))

    async def _run(self, call: Call, tool: Tool[Any, Any], arguments: Any) -> Outcome:
        if self._closed:
            return _CLOSED
        self._running[task := asyncio.current_task()] = call
        try:
            async with self._lanes[lane] if (lane := tool.lane(arguments)) else nullcontext():
                while True:
                    try:
                        return await call.perform(tool, arguments)
                    except Handoff as handoff:
                        call.staged = handoff.staged
        finally:
            del self._running[task]

    async def _close(self) -> None:
        self._closed = True
        atexit.unregister(self._close_at_exit)
        for call in self._running.values():
            call.cancel()
        await asyncio.gather(*filter(None, self._running), return_exceptions=True)
        self._stored_files.close()
        await self._guarded_fetch.aclose()
        await self._docker.aclose()

    def _close_at_exit(self) -> None:
        if self._pid == os.getpid():
            block_at_exit(self._close())


class _Runner:
    """An injected runner has `run`, `execute` or both, and may return dicts. The sandbox does the rest."""

    def __init__(self, injected: Any, docker: Docker) -> None:
        self._run = _either(getattr(injected, "run", None), docker.run)
        self._execute = _either(getattr(injected, "execute", None), docker.execute)

    async def run(self, command: Command, call: Call) -> CommandResult:
        return CommandResult.model_validate(await self._run(command, call), from_attributes=True)

    async def execute(self, program: Program, call: Call) -> ProgramResult:
        result = ProgramResult.model_validate(await self._execute(program, call), from_attributes=True)
        result.language = program.language
        return result


def _either(injected: Any, default: Any) -> Any:
    return default if injected is None else Injected(injected, asyncio.get_running_loop())
