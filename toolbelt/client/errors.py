"""What the client raises besides `toolbelt.errors`, and how a refusal turns back into one of those."""

from typing import TYPE_CHECKING

import httpx

from toolbelt import errors
from toolbelt.errors import PolicyDenied, ToolbeltError, ToolError

if TYPE_CHECKING:
    from toolbelt.client.records import Reply

_BY_STATUS = {
    kind.status: kind
    for kind in (
        *(errors.BadRequest, errors.Unauthorized, errors.Forbidden, errors.NotFound, errors.Conflict),
        *(errors.TooLarge, errors.OverCap, errors.UpstreamUnavailable, errors.Unavailable),
    )
}


class Unreachable(errors.Unavailable):
    """No answer came, even after retries. The request may have taken effect."""

    code = "unreachable"


class ApprovalRequired(ToolbeltError):
    """Policy holds the call. It runs once it is approved, and `wait(execution_id)` gives its result."""

    status = 202
    code = "approval_required"

    def __init__(self, approval_id: str, execution_id: str) -> None:
        super().__init__(f"The call has not run: it is waiting for approval {approval_id}")
        self.approval_id = approval_id
        self.execution_id = execution_id


class CallFailed(ToolError):
    """The tool did not do its job. `reply.result` has whatever output there was."""

    def __init__(self, reply: "Reply") -> None:
        super().__init__(reply.error_code or "", " ".join(filter(None, (reply.error, reply.notice))))
        self.reply = reply


def refusal(response: httpx.Response) -> ToolbeltError:
    try:
        stated = response.json()["error"]
        message, details = (
            (stated, None) if isinstance(stated, str) else (stated["message"], stated.get("details"))
        )
    except (ValueError, LookupError, TypeError):
        message, details = (
            f"{response.url} answered HTTP {response.status_code}, and not as Toolbelt does",
            None,
        )
    if response.status_code == PolicyDenied.status and message == PolicyDenied().message:
        return PolicyDenied()
    error = _BY_STATUS.get(response.status_code, ToolbeltError)(message, details=details)
    error.status = response.status_code
    return error
