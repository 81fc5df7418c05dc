"""How an execution is shown. The models document the replies; stored JSON is spliced in unparsed."""

import json
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import Response
from pydantic import BaseModel, ConfigDict

from toolbelt.errors import PolicyDenied
from toolbelt.store.executions import Execution, Status

CACHEABLE_CHARACTERS = 4_000


class CacheControl(BaseModel):
    type: Literal["ephemeral"]


class _Ending(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    result: Any = None
    """The tool's output. After a failure, whatever output there was."""
    error: str | None = None
    error_code: str | None = None
    """Stable: `invalid_arguments`, `unknown_tool`, `timeout`, `cancelled`, `worker_lost` and so on."""
    notice: str | None = None
    """Says when state was lost, such as a restarted shell."""
    execution_time_ms: int


class ExecuteReply(_Ending):
    success: bool
    """The tool ran. A non-zero exit code or an HTTP 404 is still `true`."""
    execution_id: str
    cache_control: CacheControl | None = None


class ApprovalRequired(BaseModel):
    status: Literal["approval_required"]
    approval_id: str
    tool: str
    execution_id: str


class ExecutionView(_Ending):
    id: str
    execution_id: str
    tool: str
    status: Status
    success: bool | None
    """`null` until the execution ends."""
    args: dict[str, Any] | None = None
    """Left out of listings, like `result`."""
    summary: str
    """The start of the arguments."""
    user_id: str
    workspace_id: str
    project_id: str | None
    agent_id: str | None
    label: str | None
    approval_id: str | None
    worker_id: str | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def held_back(execution: Execution) -> Response | None:
    """The 202 for a call that waits for approval. Raises the 403 for one that policy denied."""
    if execution.error_code == "policy_denied":
        raise PolicyDenied
    if execution.status != Status.PENDING_APPROVAL:
        return None
    body = {"status": "approval_required", "approval_id": execution.approval_id, "tool": execution.tool}
    return json_response(json.dumps(body | {"execution_id": execution.id}), 202)


def execute_reply(execution: Execution, cache: bool = False) -> Response:
    fields: dict[str, Any] = {"success": execution.success}
    if execution.error_code:
        fields |= {"error": execution.error, "error_code": execution.error_code}
    if execution.notice:
        fields["notice"] = execution.notice
    fields |= {"execution_time_ms": execution.execution_time_ms, "execution_id": execution.id}
    if not cache:
        fields["cache_control"] = None
    elif len(json.dumps(execution.output, ensure_ascii=False, separators=(",", ":"))) >= CACHEABLE_CHARACTERS:
        fields["cache_control"] = {"type": "ephemeral"}
    return held_back(execution) or json_response(_spliced(fields, result=execution.result))


def view(execution: Execution, *, whole: bool = True) -> str:
    fields = {
        "id": execution.id,
        "execution_id": execution.id,
        "success": execution.success if execution.ended else None,
        "summary": execution.arguments[:200],
        "execution_time_ms": execution.execution_time_ms,
    }
    fields |= {name: getattr(execution, name) for name in _COPIED}
    fields |= {name: _time(getattr(execution, name)) for name in ("created_at", "started_at", "finished_at")}
    if not whole:
        return json.dumps(fields)
    return _spliced(fields, args=execution.arguments, result=execution.result or "null")


def json_response(text: str, status: int = 200) -> Response:
    return Response(text, status, media_type="application/json")


_COPIED = (
    *("tool", "status", "error", "error_code", "notice", "user_id", "workspace_id"),
    *("project_id", "agent_id", "label", "approval_id", "worker_id", "attempts"),
)


def _spliced(fields: dict[str, Any], **stored: str | None) -> str:
    members = "".join(f', "{name}": {text}' for name, text in stored.items() if text is not None)
    return f"{json.dumps(fields)[:-1]}{members}}}"


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
