"""A workspace's files as raw bytes. Each transfer is an execution, whose bytes wait in the blob store."""

import posixpath
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from toolbelt.errors import NotFound
from toolbelt.files.service import stored_files
from toolbelt.request import ExecuteRequest, Name
from toolbelt.store.executions import Execution, Status
from toolbelt.stored_files import Kind, StoredFile
from toolbelt.tools.native.files import FileRead, FileWrite, Written
from toolbelt_api.auth import Agent, owner_of
from toolbelt_api.downloads import BINARY, Download
from toolbelt_api.replies import ApprovalRequired, held_back, json_response
from toolbelt_api.state import Gated, Installed

router = APIRouter(tags=["Files"])

TRANSFER_SECONDS = 600

_PATH = "/workspaces/{workspace_id}/files/{path:path}"
_READ, _WRITE = FileRead(), FileWrite()
_ASKED: dict[int | str, dict[str, Any]] = {
    202: {"model": ApprovalRequired, "description": "Policy asks for approval"}
}
_STATUSES = {
    **dict.fromkeys(("invalid_arguments", "not_a_file", "not_a_directory", "io_error"), 400),
    **dict.fromkeys(("permission_denied", "approval_required"), 403),
    **dict.fromkeys(("path_changed", "cancelled"), 409),
    **dict.fromkeys(("disk_full", "workspace_full"), 507),
    "not_found": 404,
    "too_large": 413,
    "over_cap": 429,
}


@router.put(_PATH, response_model=Written, responses=_ASKED, openapi_extra={"requestBody": BINARY})
async def put_file(
    workspace_id: Name, path: str, request: Request, caller: Agent, installation: Installed, gateway: Gated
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
    if asked := _unless_done(execution):
        return asked
    return _with_notice(json_response(execution.result or ""), execution)


@router.get(_PATH, response_class=Response, responses={200: BINARY, **_ASKED})
async def get_file(
    workspace_id: Name, path: str, caller: Agent, installation: Installed, gateway: Gated
) -> Response:
    """Download a file. Policy judges this as `file.read`."""
    request = _request(_READ.id, workspace_id, {"path": path, "download": True})
    execution = await gateway.execute(caller, request, _READ)
    if asked := _unless_done(execution):
        return asked
    files, artifact = installation.part(stored_files), StoredFile(**execution.output["artifact"])
    return _with_notice(
        Download(files, execution.owner, Kind.ARTIFACT, artifact, then_delete=True), execution
    )


def _request(tool: str, workspace_id: str, arguments: dict[str, Any]) -> ExecuteRequest:
    return ExecuteRequest(tool=tool, args=arguments, workspace_id=workspace_id, timeout=TRANSFER_SECONDS)


def _unless_done(execution: Execution) -> Response | None:
    """The 202 for a transfer that awaits approval. Raises for one that failed."""
    if (asked := held_back(execution)) or execution.success:
        return asked
    status = _STATUSES.get(execution.error_code or "", 503)
    message = " ".join(filter(None, (execution.error, execution.notice)))
    raise HTTPException(status, message, {"Retry-After": "1"} if status in (429, 503) else None)


def _with_notice(response: Response, execution: Execution) -> Response:
    """The body is the file, so word of lost state has to go beside it."""
    response.headers["x-toolbelt-execution-id"] = execution.id
    if execution.notice:
        response.headers["x-toolbelt-notice"] = execution.notice.encode("unicode_escape").decode()
    return response
