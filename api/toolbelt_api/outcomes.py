"""For routes that are an execution underneath, but answer with a status and a body of their own."""

from typing import Any

from fastapi import Response
from starlette.exceptions import HTTPException

from toolbelt.store.executions import Execution
from toolbelt_api.replies import ApprovalRequired, held_back

ASKED: dict[int | str, dict[str, Any]] = {
    202: {"model": ApprovalRequired, "description": "Policy asks for approval"}
}
_STATUSES = {
    **dict.fromkeys(("invalid_arguments", "not_a_file", "not_a_directory", "io_error"), 400),
    **dict.fromkeys(("permission_denied", "approval_required"), 403),
    **dict.fromkeys(("conflict", "path_changed", "cancelled"), 409),
    **dict.fromkeys(("disk_full", "workspace_full"), 507),
    "not_found": 404,
    "too_large": 413,
    "over_cap": 429,
}


def unless_done(execution: Execution) -> Response | None:
    """The 202 for an execution that awaits approval. Raises for one that failed."""
    if (asked := held_back(execution)) or execution.success:
        return asked
    status = _STATUSES.get(execution.error_code or "", 503)
    message = " ".join(filter(None, (execution.error, execution.notice)))
    raise HTTPException(status, message, {"Retry-After": "1"} if status in (429, 503) else None)


def with_notice(response: Response, execution: Execution) -> Response:
    """The body has no place for word of lost state, so that goes beside it."""
    response.headers["x-toolbelt-execution-id"] = execution.id
    if execution.notice:
        response.headers["x-toolbelt-notice"] = execution.notice.encode("unicode_escape").decode()
    return response
