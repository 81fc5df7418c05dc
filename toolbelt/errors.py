"""Every error that Toolbelt reports. The API turns them into HTTP in `toolbelt_api.errors`."""

from typing import Any


class ToolbeltError(Exception):
    status = 500
    code = "internal_error"

    def __init__(self, message: str, *, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


class SetupError(ToolbeltError):
    """The installation cannot work as configured. The message says how to fix it."""


class BadRequest(ToolbeltError):
    status = 400
    code = "bad_request"


class Unauthorized(ToolbeltError):
    status = 401
    code = "unauthorized"


class Forbidden(ToolbeltError):
    status = 403
    code = "forbidden"


class NotFound(ToolbeltError):
    status = 404
    code = "not_found"


class Conflict(ToolbeltError):
    status = 409
    code = "conflict"


class TooLarge(ToolbeltError):
    status = 413
    code = "too_large"


class OverCap(ToolbeltError):
    status = 429
    code = "over_cap"


class UpstreamUnavailable(ToolbeltError):
    status = 502
    code = "upstream_unavailable"


class Unavailable(ToolbeltError):
    status = 503
    code = "unavailable"


class ToolError(ToolbeltError):
    """A tool did not do its job. `code` is the reply's `error_code`; a model acts on the message."""

    status = 400

    def __init__(self, code: str, message: str, *, details: dict[str, Any] | None = None) -> None:
        super().__init__(message, details=details)
        self.code = code


class InvalidArguments(ToolError):
    def __init__(self, message: str) -> None:
        super().__init__("invalid_arguments", message)


class PolicyDenied(ToolError):
    status = 403

    def __init__(self, *, details: dict[str, Any] | None = None) -> None:
        super().__init__("policy_denied", "Tool execution denied by permission policy", details=details)
