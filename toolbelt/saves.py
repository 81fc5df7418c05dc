"""The blobs behind snapshots."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager

import structlog
from obstore.exceptions import BaseError

from toolbelt.blobs import blobs
from toolbelt.errors import ToolError
from toolbelt.installation import Installation
from toolbelt.sandbox.settings import SandboxSettings
from toolbelt.store import snapshots

STALL_SECONDS = 60
"""The archive is made inside the sandbox, where user code can stop it."""

log = structlog.get_logger()


def snapshot_folder(installation_id: str) -> str:
    return f"snapshots/{installation_id}/"


class Saves:
    def __init__(self, installation: Installation) -> None:
        self._database = installation.database
        self._blobs = installation.part(blobs)
        self._folder = snapshot_folder(installation.id)
        self._max_bytes = 2 * SandboxSettings().workspace_disk_mb << 20

    async def write(self, snapshot_id: str, archive: AsyncGenerator[bytes, None]) -> int:
        async with aclosing(archive):
            with _reachable():
                return await self._blobs.put(self._folder + snapshot_id, self._bounded(archive))

    async def read(self, snapshot_id: str) -> AsyncGenerator[bytes, None]:
        try:
            with _reachable():
                async for piece in self._blobs.get(self._folder + snapshot_id):
                    yield piece
        except FileNotFoundError:
            raise ToolError(
                "save_missing",
                f"The workspace's files ({snapshot_id}) are not in this worker's blob store. "
                "Every worker must have the same TOOLBELT_BLOB_URL",
            ) from None

    async def remove_unused(self, among: Sequence[str] | None = None) -> None:
        for snapshot_id in await self._database.read(snapshots.unused, among):
            with _reachable():
                await self._blobs.delete(self._folder + snapshot_id)
            await self._database.run(snapshots.remove, snapshot_id)

    async def remove_orphans(self) -> None:
        """A worker that thaws can finish a blob whose row has been removed."""
        stored = {blob.key async for blob in self._blobs.list(self._folder)}
        known = {self._folder + snapshot_id for snapshot_id in await self._database.read(snapshots.ids)}
        await self._blobs.delete(*stored - known)

    async def _bounded(self, archive: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
        size = 0
        while True:
            async with asyncio.timeout(STALL_SECONDS):
                if (piece := await anext(archive, None)) is None:
                    return
            if (size := size + len(piece)) > self._max_bytes:
                raise ToolError(
                    "too_large",
                    "The workspace is too far over TOOLBELT_WORKSPACE_DISK_MB to be saved. Delete some files",
                )
            yield piece


@contextmanager
def _reachable() -> Iterator[None]:
    """The library's message names the bucket and its endpoint, so only the operator sees it."""
    try:
        yield
    except (FileNotFoundError, TimeoutError):
        raise
    except (BaseError, OSError) as error:
        log.warning("blob_store_failed", error=str(error).partition("\n")[0])
        message = "The store that keeps workspaces' saves is unavailable; try again shortly"
        raise ToolError("blob_store_unavailable", message) from None
