"""The error for a registered tool whose server did not do the job."""

from toolbelt.errors import ToolError, UpstreamUnavailable

MAX_QUOTED_CHARACTERS = 2000


def upstream_error(summary: str, said: str | None = None, status: int | None = None) -> ToolError:
    """`said` must be masked already, as cutting it short could split a secret."""
    message = f"{summary}: {said[:MAX_QUOTED_CHARACTERS]}" if said else summary
    return ToolError(UpstreamUnavailable.code, message, details={"status": status} if status else None)
