"""The keyword arguments that many methods share. A client's are the defaults for its calls."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

Language = Literal["python", "node", "bash", "rust"]
Image = Literal["python", "node", "rust"]
Format = Literal["anthropic", "openai", "openai-responses"]


class WorkspaceOptions(TypedDict, total=False):
    workspace_id: str | None
    wait_for_approval: bool | float
    """True waits for the decision, a number waits that many seconds, and False raises `ApprovalRequired`."""


class SharedOptions(WorkspaceOptions, total=False):
    timeout: float | None
    """The tool's time limit in seconds, from the start of its run."""
    project_id: str | None
    agent_id: str | None
    tool_context: Mapping[str, str] | None
    label: str | None


class CallOptions(SharedOptions, total=False):
    idempotency_key: str | None
    """Makes the call run once across restarts of your own program. Retries have a random one anyway."""


class ClientOptions(SharedOptions, total=False):
    user_id: str | None
    organization_id: str | None
    retry_seconds: float


class ConvertOptions(SharedOptions, total=False):
    ocr: bool
    language: str
    """Of scanned text, as Tesseract's code."""
    encoding: str | None
    """Of a text file, if the detected one is wrong."""


def checked(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Python lets any keyword through, and a misspelt `workspace_id` would act on another workspace."""
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(
            f"Unexpected keyword argument {min(unknown)!r}. Options: {', '.join(kind.__annotations__)}"
        )
    return {name: value for name, value in options.items() if value is not None}
