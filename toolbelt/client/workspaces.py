"""Workspaces and their snapshots. A method acts on the client's workspace unless it is given another."""

import os
from typing import Any, Unpack

import httpx

from toolbelt.client.calls import Calls, result_of
from toolbelt.client.connection import parsed
from toolbelt.client.options import WorkspaceOptions
from toolbelt.client.records import Json, Snapshot, Workspace
from toolbelt.client.routes import route, workspace_route


class Workspaces(Calls):
    async def list_workspaces(self) -> list[Workspace]:
        return [Workspace.of(each) for each in await self._connection.pages("/api/v1/workspaces")]

    async def delete_workspace(
        self, workspace_id: str, *, wait_for_approval: bool | float | None = None
    ) -> None:
        """Remove its files, processes, snapshots and memory."""
        options = {"workspace_id": workspace_id, "wait_for_approval": wait_for_approval}
        await self._change("DELETE", "", None, self._chosen(options))

    async def snapshot(self, **options: Unpack[WorkspaceOptions]) -> str:
        """Keep a copy of the files, and give its id."""
        return str(
            (await self._change("POST", "/snapshots", None, self._chosen(options, WorkspaceOptions)))["id"]
        )

    async def list_snapshots(self, workspace_id: str | None = None) -> list[Snapshot]:
        path = workspace_route(self._chosen({"workspace_id": workspace_id})) + "/snapshots"
        return [Snapshot.of(each) for each in (await self._connection.json("GET", path))["data"]]

    async def delete_snapshot(self, snapshot_id: str, **options: Unpack[WorkspaceOptions]) -> None:
        await self._change(
            "DELETE", route("/snapshots/{}", snapshot_id), None, self._chosen(options, WorkspaceOptions)
        )

    async def restore(self, snapshot_id: str, **options: Unpack[WorkspaceOptions]) -> None:
        """Replace the files with a snapshot's, and stop the processes."""
        await self._change(
            "POST", "/restore", {"snapshot_id": snapshot_id}, self._chosen(options, WorkspaceOptions)
        )

    async def fork(self, new_workspace_id: str, **options: Unpack[WorkspaceOptions]) -> None:
        """Copy the files and memory into a new workspace."""
        await self._change(
            "POST", "/fork", {"workspace_id": new_workspace_id}, self._chosen(options, WorkspaceOptions)
        )

    async def _change(self, method: str, path: str, body: Json | None, chosen: Json) -> Any:
        headers = {"idempotency-key": os.urandom(16).hex()}
        request = self._connection.prepare(method, workspace_route(chosen) + path, body, headers=headers)
        response = await self._connection.send(request, refusals_pass=False)
        if response.status_code == httpx.codes.ACCEPTED:
            return result_of(await self._approved(parsed(response), chosen))
        return parsed(response)
