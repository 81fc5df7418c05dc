"""Stores the figures and output files that a program left."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import PurePosixPath

from toolbelt.errors import ToolbeltError
from toolbelt.sandbox.job import Ending
from toolbelt.sandbox.runner import ProgramResult
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.stored_files import Kind
from toolbelt.tools.call import Call

MAX_ARTIFACT_BYTES = 200 << 20
STORE_SECONDS = 300


async def collect_artifacts(sandbox: Sandbox, ending: Ending, result: ProgramResult, call: Call) -> None:
    """The program has run, so a file that cannot be stored is a notice and not a failure."""
    sources = [(path, _figure(sandbox, path)) for path in ending.figures]
    sources += [(path, call.backends.files.read(call, path, MAX_ARTIFACT_BYTES)) for path in ending.files]
    try:
        with call.clock_stopped():
            async with asyncio.timeout(STORE_SECONDS):
                for path, content in sources:
                    await _store(PurePosixPath(path).name, content, result, call)
    except TimeoutError:
        call.notices.append(f"Storing artifacts took over {STORE_SECONDS} s, so some are missing.")
    if ending.left_out:
        call.notices.append(f"{ending.left_out} more figures or output files were not stored as artifacts.")


async def _store(name: str, content: AsyncGenerator[bytes, None], result: ProgramResult, call: Call) -> None:
    try:
        async with aclosing(content):
            result.artifacts.append(
                await call.backends.stored_files.put(call.owner, Kind.ARTIFACT, name, content)
            )
    except ToolbeltError as error:
        call.notices.append(f"{name} was not stored as an artifact: {error.message.rstrip('.')}.")


async def _figure(sandbox: Sandbox, path: str) -> AsyncGenerator[bytes, None]:
    yield (await sandbox.call("artifacts.take_figure", path)).data
