"""The operations behind the workspace routes. They are tools so that policy and the record see them."""

from dataclasses import replace
from typing import Protocol, cast

from pydantic import BaseModel

from toolbelt.identity import Owner
from toolbelt.request import Name, WorkspaceId
from toolbelt.tools.call import Call
from toolbelt.tools.definition import A, Arguments, Capability, Tool, Touches


class HeldWorkspace(Protocol):
    @property
    def notice(self) -> str | None:
        """Lost state that the workspace's next call will be told of."""

    async def save(self) -> None: ...

    async def snapshot(self) -> str: ...

    async def restore(self, snapshot_id: str) -> None: ...

    async def discard(self, snapshot_id: str) -> None: ...

    async def fork(self, target: Owner) -> None: ...

    async def delete(self) -> None: ...


class _OnWorker(Protocol):
    holding: HeldWorkspace


class Identified(BaseModel):
    id: str


class SnapshotArguments(Arguments):
    snapshot_id: Name


class ForkArguments(Arguments):
    workspace_id: WorkspaceId
    """The copy's id, which must be new."""


class WorkspaceTool(Tool[A, Identified]):
    listed = False
    result = Identified
    default_timeout_seconds = 600
    capabilities: tuple[Capability, ...] = (Capability.WRITE,)

    def touches(self, arguments: A) -> Touches:
        return Touches(self.capabilities, ("/workspace",))

    def held(self, call: Call) -> HeldWorkspace:
        return cast(_OnWorker, call.backends).holding

    def copied(self, call: Call, copy_id: str) -> Identified:
        """Whoever asked for a copy must hear if it is of files that were rolled back."""
        call.notices += filter(None, [self.held(call).notice])
        return Identified(id=copy_id)


class Delete(WorkspaceTool[Arguments]):
    id = "workspace.delete"
    name = "Delete Workspace"
    description = "Remove a workspace with its files, processes, snapshots and memory."
    arguments = Arguments

    async def run(self, arguments: Arguments, call: Call) -> Identified:
        await self.held(call).delete()
        return Identified(id=call.owner.workspace_id)


class Save(WorkspaceTool[Arguments]):
    id = "workspace.save"
    name = "Save Workspace"
    description = "Bring a workspace's save up to date, as a backup does."
    arguments = Arguments

    def repeatable(self, arguments: Arguments) -> bool:
        return True

    async def run(self, arguments: Arguments, call: Call) -> Identified:
        await self.held(call).save()
        return Identified(id=call.owner.workspace_id)


class Snapshot(WorkspaceTool[Arguments]):
    id = "workspace.snapshot"
    name = "Snapshot Workspace"
    description = "Keep a copy of a workspace's files, to restore later."
    arguments = Arguments
    capabilities = (Capability.READ, Capability.WRITE)

    def repeatable(self, arguments: Arguments) -> bool:
        return True

    async def run(self, arguments: Arguments, call: Call) -> Identified:
        return self.copied(call, await self.held(call).snapshot())


class Restore(WorkspaceTool[SnapshotArguments]):
    id = "workspace.restore"
    name = "Restore Workspace"
    description = "Replace a workspace's files with a snapshot's, and stop its processes."
    arguments = SnapshotArguments

    async def run(self, arguments: SnapshotArguments, call: Call) -> Identified:
        await self.held(call).restore(arguments.snapshot_id)
        return Identified(id=call.owner.workspace_id)


class DeleteSnapshot(WorkspaceTool[SnapshotArguments]):
    id = "workspace.delete_snapshot"
    name = "Delete Snapshot"
    description = "Remove one of a workspace's snapshots."
    arguments = SnapshotArguments

    async def run(self, arguments: SnapshotArguments, call: Call) -> Identified:
        await self.held(call).discard(arguments.snapshot_id)
        return Identified(id=arguments.snapshot_id)


class Fork(WorkspaceTool[ForkArguments]):
    id = "workspace.fork"
    name = "Fork Workspace"
    description = "Copy a workspace's files and memory into a new workspace of the same user."
    arguments = ForkArguments
    capabilities = (Capability.READ, Capability.WRITE)

    async def run(self, arguments: ForkArguments, call: Call) -> Identified:
        await self.held(call).fork(replace(call.owner, workspace_id=arguments.workspace_id))
        return self.copied(call, arguments.workspace_id)


TOOLS = [Delete(), Save(), Snapshot(), Restore(), DeleteSnapshot(), Fork()]
