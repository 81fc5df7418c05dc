"""Containers and volumes that nothing owns. Only those with this installation's label are ever seen."""

import asyncio
from contextlib import suppress

from toolbelt.errors import ToolbeltError
from toolbelt.files.sandboxed import SandboxFiles
from toolbelt.periodic import logged
from toolbelt.sandbox.workspace import Workspace
from toolbelt.store import snapshots, workers
from toolbelt_workers.residence import TRANSFER_SECONDS
from toolbelt_workers.site import Site


class Orphans:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._suspects: set[str] = set()

    async def remove(self) -> None:
        """The engine is read before the database: whatever it lists, a worker with a row had made."""
        site = self._site
        containers, volumes = await site.containers.list_containers(), await site.containers.list_volumes()
        _, living = await site.database.peek(workers.heartbeats)
        pooled = set(site.pool.volumes)
        in_use, left = await site.database.read(snapshots.volumes)
        for container in containers:
            if container.worker_id not in living:
                await site.containers.remove_container(container.id)
        owned = in_use | left | pooled
        unnamed = [each for each in volumes if each.id not in owned]
        # This worker's own may have been made a moment ago, so they go when seen a second time.
        suspects, self._suspects = self._suspects, {v.id for v in unnamed if v.worker_id == site.worker_id}
        for volume in unnamed:
            if volume.worker_id not in living or volume.id in suspects:
                await site.containers.remove_volume(volume.id)
        for volume in volumes:
            if volume.id in left:
                with logged("volume_not_recovered", volume=volume.id):
                    await self._recover(volume.id)

    async def remove_own(self) -> None:
        """As the worker leaves, when it can start nothing more."""
        site = self._site
        in_use, left = await site.database.read(snapshots.volumes)
        for volume in await site.containers.list_volumes(site.worker_id):
            if volume.id not in in_use and volume.id not in left:
                await site.containers.remove_volume(volume.id)

    async def _recover(self, volume: str) -> None:
        """Keep, as a snapshot, the files of a workspace that went on elsewhere from an older save."""
        site = self._site
        if not (snapshot_id := await site.database.run(snapshots.begin_recovery, volume, site.worker_id)):
            return
        workspace = Workspace(site.containers, volume)
        try:
            await site.containers.remove_containers_on(volume)
            async with asyncio.timeout(TRANSFER_SECONDS):
                size_bytes = await site.saves.write(snapshot_id, SandboxFiles(workspace).archive())
            await site.commit(snapshots.end_recovery, snapshot_id, site.worker_id, size_bytes)
        finally:
            with suppress(ToolbeltError):
                await site.database.run(snapshots.abandon, snapshot_id)
            await workspace.close()
        await site.containers.remove_volume(volume)
