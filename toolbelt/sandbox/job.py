"""Follows one command or program in a sandbox: its output, its end, and stopping it."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from sandbox_images.runner import frames
from toolbelt.errors import ToolError
from toolbelt.sandbox.output import Output
from toolbelt.sandbox.runner import CommandResult
from toolbelt.sandbox.sandbox import Sandbox, validated
from toolbelt.sandbox.settings import SandboxSettings
from toolbelt.sandbox.stream import Stream
from toolbelt.tools.call import Call

STOP_SECONDS = 5
"""A runner that takes longer to stop a job is beyond use."""

Cause = Literal["out_of_memory", "process_limit", "disk_full", "workspace_full", "file_too_large"]
Loss = Literal["shell", "interpreter"]
Text = Annotated[str, Field(max_length=100_000)]
R = TypeVar("R", bound=CommandResult)

LOSSES: dict[Loss, str] = {
    "shell": "The shell ended and is restarted, so its variables and functions are gone.",
    "interpreter": "The interpreter ended and is restarted, so its variables are gone.",
}


class Ending(BaseModel):
    """The runner's account of a job."""

    exit_code: int | None = Field(default=None, ge=0, le=255)
    cause: Cause | None = None
    """The limit that stopped this job."""
    other_causes: tuple[Cause, ...] = Field(default=(), max_length=10)
    """Limits that stopped other processes since the last job ended."""
    lost: Loss | None = None
    directory: Text | None = None
    value: Text | None = None
    figures: tuple[Text, ...] = Field(default=(), max_length=1000)
    files: tuple[Text, ...] = Field(default=(), max_length=1000)
    """Changed files under /workspace/outputs."""
    left_out: int = 0
    """Figures and files past the runner's limit."""


def explain(cause: Cause, limits: SandboxSettings) -> str:
    return {
        "out_of_memory": f"the sandbox ran out of its {limits.sandbox_memory_mb} MB of memory, which"
        " files in /tmp share. Work on less at a time",
        "process_limit": f"the sandbox reached its limit of {limits.sandbox_processes} processes and"
        " threads. Run fewer at once",
        "disk_full": "the disk that holds /workspace is nearly full. Delete files before writing more",
        "workspace_full": f"/workspace is over its {limits.workspace_disk_mb} MB of disk. Delete files"
        " before writing more",
        "file_too_large": f"a file reached the size limit of {limits.sandbox_file_mb} MB. Split it",
    }[cause]


class Job(Generic[R]):
    def __init__(
        self, call: Call, make_result: Callable[..., R], limits: SandboxSettings, kept_characters: int
    ) -> None:
        self.ending = Ending()
        self._call = call
        self._make_result = make_result
        self._limits = limits
        self._kept_characters = kept_characters
        self._outputs = (
            Output("stdout", call.events, kept_characters),
            Output("stderr", call.events, kept_characters),
        )

    async def run(self, sandbox: Sandbox, operation: str, arguments: dict[str, Any]) -> R:
        """However this ends, `call.partial` holds the output and `ending` what is known."""
        request = {**arguments, "tail_bytes": 4 * self._kept_characters}
        try:
            with sandbox.open(operation, request, on_event=self._on_event) as stream:
                try:
                    self.ending = validated(Ending, await stream.result())
                except asyncio.CancelledError:
                    await self._stop(sandbox, stream)
                    raise
        finally:
            self._call.partial = result = self._result()
            self._add_notices(sandbox)
        if cause := self.ending.cause:
            raise ToolError(cause, f"Stopped because {explain(cause, self._limits)}")
        return result

    async def _stop(self, sandbox: Sandbox, stream: Stream) -> None:
        stream.cancel()
        try:
            with contextlib.suppress(ToolError):
                async with asyncio.timeout(STOP_SECONDS):
                    self.ending = validated(Ending, await stream.result())
        except TimeoutError:
            with contextlib.suppress(OSError):  # Docker's errors are among these.
                await sandbox.close()
        self.ending.exit_code = None

    def _on_event(self, event: bytearray) -> None:
        if event and event[0] < frames.GAP_MARK:
            self._outputs[event[0]].add(event[1:])
        else:
            _, number, characters = frames.GAP.unpack(event)
            self._outputs[number % 2].skip(characters)

    def _result(self) -> R:
        stdout, stderr = self._outputs
        return self._make_result(
            stdout=stdout.finish(),
            stderr=stderr.finish(),
            exit_code=self.ending.exit_code,
            truncated=bool(dropped := stdout.dropped + stderr.dropped),
            dropped_characters=dropped or None,
        )

    def _add_notices(self, sandbox: Sandbox) -> None:
        while sandbox.channel.refusals:
            self._call.notices.append(f"{sandbox.channel.refusals.pop(0).rstrip('.')}.")
        for cause in self.ending.other_causes:
            self._call.notices.append(f"A process was stopped because {explain(cause, self._limits)}.")
        if self.ending.lost:
            self._call.notices.append(LOSSES[self.ending.lost])
