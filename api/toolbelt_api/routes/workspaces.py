"""A user's workspaces and their snapshots. Every change is an execution, which policy judges."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, ConfigDict

from toolbelt.identity import Owner
from toolbelt.request import ExecuteRequest, Name
from toolbelt.store import snapshots, workspace_data, workspaces
from toolbelt.tools.native import native_tools
from toolbelt.tools.native.workspaces import ForkArguments, Identified, SnapshotArguments
from toolbelt_api.auth import Agent, owner_of
from toolbelt_api.outcomes import ASKED, unless_done, with_notice
from toolbelt_api.replies import json_response
from toolbelt_api.resources import IdempotencyKey
from toolbelt_api.state import Gated, Installed

router = APIRouter(prefix="/workspaces", tags=["Workspaces"])


class Workspace(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    active: bool
    """A worker holds it, so its processes are alive."""
    created_at: datetime
    saved_at: datetime | None
    size_bytes: int | None
    """Of its last save."""


class Workspaces(BaseModel):
    data: list[Workspace]
    next_cursor: str | None


class Snapshot(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    kind: Literal["requested", "recovered"]
    """A recovered snapshot has the files that a rollback left behind."""
    created_at: datetime
    size_bytes: int


class Snapshots(BaseModel):
    data: list[Snapshot]


async def _existing(workspace_id: Name, caller: Agent, installation: Installed) -> Owner:
    owner = owner_of(caller, workspace_id)
    await installation.database.read(workspace_data.require, owner.workspace_key)
    return owner


Existing = Annotated[Owner, Depends(_existing)]


class Operations:
    def __init__(
        self,
        workspace_id: Name,
        caller: Agent,
        installation: Installed,
        gateway: Gated,
        key: IdempotencyKey = None,
    ) -> None:
        self._owner, self._caller, self._key = owner_of(caller, workspace_id), caller, key
        self._database, self._gateway = installation.database, gateway

    async def perform(self, tool: str, status: int, **arguments: str) -> Response:
        """A repeat gets the first answer even if the workspace has gone, as after its deletion."""
        key = self._key and f"{tool}:{self._owner.workspace_key}:{self._key}"
        if not (key and await self._gateway.has_accepted(self._caller, key)):
            await self._database.read(workspace_data.require, self._owner.workspace_key)
        request = ExecuteRequest(tool=tool, args=arguments, workspace_id=self._owner.workspace_id)
        execution = await self._gateway.execute(
            self._caller, request, native_tools()[tool], idempotency_key=key
        )
        if asked := unless_done(execution):
            return asked
        done = Response(status_code=204) if status == 204 else json_response(execution.result or "", status)
        return with_notice(done, execution)


Judged = Annotated[Operations, Depends()]


@router.get("")
async def list_workspaces(
    caller: Agent,
    installation: Installed,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Name | None = None,
) -> Workspaces:
    """The user's workspaces that have had a sandbox, by id."""
    rows = await installation.database.read(workspaces.page, owner_of(caller), cursor, limit + 1)
    data = [
        row.model_dump() | {"id": row.workspace_id, "active": bool(row.worker_id)} for row in rows[:limit]
    ]
    next_cursor = rows[limit - 1].workspace_id if len(rows) > limit else None
    return Workspaces.model_validate({"data": data, "next_cursor": next_cursor})


@router.delete("/{workspace_id}", status_code=204, responses=ASKED)
async def delete_workspace(operations: Judged) -> Response:
    """Remove the files, processes, snapshots and memory. Judged as `workspace.delete`."""
    return await operations.perform("workspace.delete", 204)


@router.post("/{workspace_id}/snapshots", status_code=201, response_model=Identified, responses=ASKED)
async def create_snapshot(operations: Judged) -> Response:
    """Keep a copy of the files. Judged as `workspace.snapshot`."""
    return await operations.perform("workspace.snapshot", 201)


@router.get("/{workspace_id}/snapshots")
async def list_snapshots(owner: Existing, installation: Installed) -> Snapshots:
    """Newest first."""
    rows = await installation.database.read(snapshots.listing, owner.workspace_key)
    return Snapshots(data=[Snapshot(**row.model_dump()) for row in rows])


@router.delete("/{workspace_id}/snapshots/{snapshot_id}", status_code=204, responses=ASKED)
async def delete_snapshot(snapshot_id: Name, operations: Judged) -> Response:
    """Judged as `workspace.delete_snapshot`."""
    return await operations.perform("workspace.delete_snapshot", 204, snapshot_id=snapshot_id)


@router.post("/{workspace_id}/restore", response_model=Identified, responses=ASKED)
async def restore_workspace(body: SnapshotArguments, operations: Judged) -> Response:
    """Replace the files with a snapshot's, and stop the processes. Judged as `workspace.restore`."""
    return await operations.perform("workspace.restore", 200, snapshot_id=body.snapshot_id)


@router.post("/{workspace_id}/fork", status_code=201, response_model=Identified, responses=ASKED)
async def fork_workspace(body: ForkArguments, operations: Judged) -> Response:
    """Copy the files and memory into a new workspace. Judged as `workspace.fork`."""
    return await operations.perform("workspace.fork", 201, workspace_id=body.workspace_id)
