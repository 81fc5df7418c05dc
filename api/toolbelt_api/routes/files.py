"""A workspace's files as raw bytes. Each transfer is an execution, whose bytes wait in the blob store."""

import posixpath
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from toolbelt.errors import NotFound
from toolbelt.files.service import stored_files
from toolbelt.request import ExecuteRequest, WorkspaceId
from toolbelt.store.executions import Status
from toolbelt.stored_files import Kind, StoredFile
from toolbelt.tools.native.files import FileRead, FileWrite, Written
from toolbelt_api.auth import Agent, owner_of
from toolbelt_api.downloads import BINARY, Download
from toolbelt_api.outcomes import ASKED, unless_done, with_notice
from toolbelt_api.replies import json_response
from toolbelt_api.state import Gated, Installed

router = APIRouter(tags=["Files"])

TRANSFER_SECONDS = 600

_PATH = "/workspaces/{workspace_id}/files/{path:path}"
_READ, _WRITE = FileRead(), FileWrite()


@router.put(_PATH, response_model=Written, responses=ASKED, openapi_extra={"requestBody": BINARY})
async def put_file(
    workspace_id: WorkspaceId,
    path: str,
    request: Request,
    caller: Agent,
    installation: Installed,
    gateway: Gated,
) -> Response:
    """Write the body to a file. Policy judges this as `file.write`."""
    owner, files = owner_of(caller, workspace_id), installation.part(stored_files)
    _WRITE.parse({"path": path, "content": ""})
    files.check_size(int(request.headers.get("content-length", 0)))
    upload = await files.put(owner, Kind.UPLOAD, posixpath.basename(path), request.stream(), temporary=True)
    execution = None
    try:
        arguments = {"path": path, "uploadId": upload.id, "consume": True}
        execution = await gateway.execute(caller, _request(_WRITE.id, workspace_id, arguments), _WRITE)
    finally:
        if not execution or execution.status not in (Status.SUCCEEDED, Status.PENDING_APPROVAL):
            with suppress(NotFound):
                await files.delete(owner, Kind.UPLOAD, upload.id)
    if asked := unless_done(execution):
        return asked
    return with_notice(json_response(execution.result or ""), execution)


@router.get(_PATH, response_class=Response, responses={200: BINARY, **ASKED})
async def get_file(
    workspace_id: WorkspaceId, path: str, caller: Agent, installation: Installed, gateway: Gated
) -> Response:
    """Download a file. Policy judges this as `file.read`."""
    request = _request(_READ.id, workspace_id, {"path": path, "download": True})
    execution = await gateway.execute(caller, request, _READ)
    if asked := unless_done(execution):
        return asked
    files, artifact = installation.part(stored_files), StoredFile(**execution.output["artifact"])
    return with_notice(Download(files, execution.owner, Kind.ARTIFACT, artifact, then_delete=True), execution)


def _request(tool: str, workspace_id: str, arguments: dict[str, Any]) -> ExecuteRequest:
    return ExecuteRequest(tool=tool, args=arguments, workspace_id=workspace_id, timeout=TRANSFER_SECONDS)
