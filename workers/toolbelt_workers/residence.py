"""A held workspace's files and sandboxes on this engine: bringing them here, saving and replacing them."""

from contextlib import suppress
from datetime import UTC, datetime

from toolbelt.egress.proxy import connection_handler
from toolbelt.errors import ToolbeltError, ToolError
from toolbelt.files.sandboxed import SandboxFiles
from toolbelt.periodic import logged
from toolbelt.policy.service import policies
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.sandbox.stream import SandboxLost
from toolbelt.sandbox.workspace import Workspace
from toolbelt.store import snapshots
from toolbelt.store.leases import Lease
from toolbelt.store.snapshots import Kind, SnapshotRow
from toolbelt.store.workspaces import WorkspaceRow
from toolbelt_workers.patience import limited
from toolbelt_workers.site import Site

SURVEY_SECONDS = 60
TRANSFER_SECONDS = 1800
"""The limit on one save or restore."""
RESTARTED = (
    "The workspace's sandboxes were restarted since its last call. Files in /workspace remain;"
    " the shell's directory, variables, background jobs and /tmp are gone."
)


class Residence:
    """Its methods are called one at a time."""

    def __init__(self, site: Site, row: WorkspaceRow) -> None:
        self.row = row
        self.lease = Lease(row.key, site.worker_id)
        self.workspace: Workspace | None = None
        self._site = site
        self._sandbox: Sandbox | None = None

    @property
    def warm(self) -> Workspace | None:
        return self.workspace if self._sandbox and self._sandbox.alive else None

    async def ensure(self) -> Workspace:
        """Start the workspace on its own volume if that is here, or else on a new one from its save."""
        if self.warm:
            return self.warm
        row, containers = self.row, self._site.containers
        if not row.volume or not await containers.has_volume(row.volume):
            return await self._move_in()
        if not self.workspace:
            await containers.remove_containers_on(row.volume)
            await self._attach(None, None, volume=row.volume, notice=row.notice or RESTARTED)
            self.workspace = self._workspace(row.volume, None)
        try:
            async with self._site.pool.starts:
                self._sandbox = await self.workspace.sandbox()
        except SandboxLost:
            if await containers.has_volume(row.volume):
                raise
            return await self._move_in()
        return self.workspace

    async def save(self, kind: Kind = Kind.AUTOMATIC) -> bool:
        """Returns whether it wrote a snapshot. An automatic save of unchanged files writes none."""
        files = SandboxFiles(await self.ensure())
        async with self._site.saving:
            return await self._save(files, kind)

    async def save_in_place(self) -> None:
        """Unlike `save`, it never rolls the workspace back in order to have something to save."""
        if not self.row.unsaved:
            return
        if not await self._site.containers.has_volume(str(self.row.volume)):
            raise ToolError(
                "sandbox_unavailable", "No worker is on the engine that has the workspace's files"
            )
        await self.save()

    async def save_for_good(self) -> bool:
        """End the user's processes first, so nothing is written later. Returns false if it never started."""
        if not self.workspace:
            return False
        async with limited(SURVEY_SECONDS):
            await self.workspace.stop_processes()
        await self.save()
        return True

    async def restore(self, snapshot_id: str) -> None:
        before = self.row
        notice = (
            f"The workspace was restored to the snapshot {snapshot_id}. Later files, the shell's directory,"
            " variables and background jobs are gone."
        )
        await self._replace(snapshot_id, notice, None)
        await self.remove_volume(before.volume)
        await self.remove_unused(before.save_id)

    async def stop(self) -> None:
        workspace, self.workspace, self._sandbox = self.workspace, None, None
        if workspace:
            await workspace.close()

    async def remove_volume(self, volume: str | None) -> None:
        """One that is on another engine is removed by the workers there."""
        if volume:
            with logged("volume_not_removed"):
                await self._site.containers.remove_volume(volume)

    async def remove_unused(self, *snapshot_ids: str | None) -> None:
        with logged("save_not_removed"):
            await self._site.saves.remove_unused([each for each in snapshot_ids if each])

    async def _save(self, files: SandboxFiles, kind: Kind) -> bool:
        site, row = self._site, self.row
        async with limited(SURVEY_SECONDS):
            marker = await files.change_marker()
        if kind == Kind.AUTOMATIC and marker == row.saved_marker:
            return False
        snapshot = SnapshotRow(
            organization_id=row.organization_id, workspace_key=row.key, worker_id=site.worker_id
        )
        try:
            await site.commit(snapshots.begin, snapshot)
            async with limited(TRANSFER_SECONDS):
                size_bytes = await site.saves.write(snapshot.id, files.archive())
            snapshot.sqlmodel_update({"size_bytes": size_bytes, "kind": kind.value, "worker_id": None})
            self.row = await site.commit(snapshots.publish, self.lease, snapshot, marker, site.cap_bytes)
        except BaseException:
            with suppress(ToolbeltError):
                await site.database.run(snapshots.abandon, snapshot.id)
            raise
        finally:
            await self.remove_unused(snapshot.id, row.save_id)
        return True

    async def _move_in(self) -> Workspace:
        row = self.row
        if not row.unsaved:
            return await self._replace(row.save_id, row.notice or (RESTARTED if row.volume else None), None)
        left = SnapshotRow(
            organization_id=row.organization_id,
            workspace_key=row.key,
            kind=Kind.RECOVERED.value,
            volume=row.volume,
        )
        return await self._replace(row.save_id, _rolled_back(row, left), left)

    async def _replace(self, save_id: str | None, notice: str | None, left: SnapshotRow | None) -> Workspace:
        """The row names the new volume only once that is whole, so a failure changes nothing."""
        pool = self._site.pool
        sandbox = await pool.take()
        volume, marker = str(sandbox.volume), None
        workspace = self._workspace(volume, sandbox)
        try:
            if save_id:
                async with limited(TRANSFER_SECONDS):
                    await SandboxFiles(workspace).restore(self._site.saves.read(save_id))
                    marker = await SandboxFiles(workspace).change_marker()
        except BaseException:
            await pool.discard(sandbox)
            raise
        try:
            await self._attach(left, save_id, volume=volume, notice=notice, saved_marker=marker)
        except BaseException:
            # If this was cancelled the row may name the volume, so it is left to the search for orphans.
            sandbox.channel.abort()
            raise
        finally:
            pool.volumes.discard(volume)
        previous, self.workspace, self._sandbox = self.workspace, workspace, sandbox
        if previous:
            with logged("sandbox_not_removed"):
                await previous.close()
        return workspace

    async def _attach(self, left: SnapshotRow | None, save_id: str | None, **values: str | None) -> None:
        values["engine_id"] = self._site.engine_id
        self.row = await self._site.commit(snapshots.attach, self.lease, left, save_id, **values)

    def _workspace(self, volume: str, first: Sandbox | None) -> Workspace:
        organization_id = self.row.organization_id
        gate = self._site.installation.part(policies).connection_gate(organization_id)
        return Workspace(self._site.containers, volume, first, connection_handler(organization_id, gate))


def _rolled_back(row: WorkspaceRow, left: SnapshotRow) -> str:
    saved_at = row.saved_at and datetime.fromtimestamp(row.saved_at, UTC)
    state = f"its save of {saved_at:%Y-%m-%d %H:%M:%S} UTC" if saved_at else "empty, as it had no save yet"
    return (
        f"The workspace's files could not be reached, so it was rolled back to {state}. Later changes, the"
        " shell's directory, variables and background jobs are gone. If their host returns, the later files"
        f" are kept as the snapshot {left.id}."
    )
