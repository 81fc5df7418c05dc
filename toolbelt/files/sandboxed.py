"""A workspace's files, reached through the runner in its `python` sandbox."""

from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from sandbox_images.runner.files import Request
from toolbelt.errors import ToolError
from toolbelt.files.judged import JudgedFiles
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.streams import chunks
from toolbelt.tools.call import Call


class Sandboxes(Protocol):
    async def sandbox(self, image: str = "python", call: Call | None = None) -> Sandbox: ...


class Survey(BaseModel):
    usage_bytes: int
    change_marker: str


class SandboxFiles(JudgedFiles):
    """The methods on the whole workspace run a program beside the user's, so give them a time limit."""

    def __init__(self, workspace: Sandboxes) -> None:
        self._workspace = workspace

    def archive(self) -> AsyncGenerator[bytes, None]:
        """A tar of /workspace. The stream raises rather than end early."""
        return self._download(None, "archive_process.run", "pack")

    async def restore(self, archive: AsyncIterable[bytes]) -> None:
        """Replace all of /workspace with an `archive`. If that is cut short, nothing changes."""
        await self._upload(None, "archive_process.run", "unpack", archive)

    async def survey(self) -> Survey:
        reply = await (await self._workspace.sandbox()).call("archive_process.run", "survey", max_bytes=1024)
        try:
            return Survey.model_validate_json(reply.data)
        except ValidationError:
            raise ToolError("sandbox_error", "The sandbox sent a malformed survey") from None

    async def change_marker(self) -> str:
        """Differs after any change. Take it before the archive that it is to stand for."""
        return (await self.survey()).change_marker

    async def _perform(self, call: Call, request: Request) -> Any:
        return (await (await self._workspace.sandbox(call=call)).call("files.perform", request)).value

    def _read(self, call: Call, request: Request) -> AsyncGenerator[bytes, None]:
        return self._download(call, "files.read", request)

    async def _write(self, call: Call, request: Request, data: bytes | AsyncIterable[bytes]) -> int:
        if not isinstance(data, bytes):
            return await self._upload(call, "files.write", request, data)
        await (await self._workspace.sandbox(call=call)).call("files.write", request, data)
        return len(data)

    async def _download(
        self, call: Call | None, operation: str, arguments: Any
    ) -> AsyncGenerator[bytes, None]:
        with (await self._workspace.sandbox(call=call)).open(operation, arguments) as stream:
            while piece := await stream.read():
                yield piece
            await stream.result()

    async def _upload(
        self, call: Call | None, operation: str, arguments: Any, data: AsyncIterable[bytes]
    ) -> int:
        size = 0
        with (await self._workspace.sandbox(call=call)).open(operation, arguments) as stream:
            async for piece in chunks(data):
                await stream.write(piece)
                size += len(piece)
            stream.end()
            await stream.result()
        return size
