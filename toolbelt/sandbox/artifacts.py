"""Stores the figures and output files that a program left."""

from pathlib import PurePosixPath

from toolbelt.errors import ToolbeltError
from toolbelt.sandbox.job import Ending
from toolbelt.sandbox.runner import ProgramResult
from toolbelt.stored_files import Kind
from toolbelt.tools.call import Call

MAX_ARTIFACT_BYTES = 200 << 20


async def collect_artifacts(ending: Ending, result: ProgramResult, call: Call) -> None:
    """The program has run, so a file that cannot be stored is a notice and not a failure."""
    for path in ending.files:
        content = call.backends.files.read(call, path, MAX_ARTIFACT_BYTES)
        try:
            stored = await call.backends.stored_files.put(
                call.owner, Kind.ARTIFACT, PurePosixPath(path).name, content
            )
            result.artifacts.append(stored)
        except ToolbeltError as error:
            call.notices.append(f"{path} was not stored as an artifact: {error.message}.")
    if ending.more_files:
        call.notices.append(f"{ending.more_files} more output files were not stored as artifacts.")
