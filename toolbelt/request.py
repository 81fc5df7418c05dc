"""The body of a call, as every way in passes it to the gateway."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

MAX_TIMEOUT_SECONDS = 24 * 3600
MAX_CONTEXT_VALUE_CHARACTERS = 16_384

Name = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f\x7f]*$")]


def _fits_a_route(workspace_id: str) -> str:
    if "/" in workspace_id or workspace_id in (".", ".."):
        raise ValueError("it is one segment of a URL's path, so it cannot hold '/' or be '.' or '..'")
    return workspace_id


WorkspaceId = Annotated[Name, AfterValidator(_fits_a_route)]
ContextKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
ContextValue = Annotated[
    str, StringConstraints(max_length=MAX_CONTEXT_VALUE_CHARACTERS, pattern=r"^[^\x00-\x1f\x7f]*$")
]


class ExecuteRequest(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, hide_input_in_errors=True)

    tool: Name = Field(validation_alias=AliasChoices("tool", "tool_name"), examples=["bash"])
    """The tool's id. May be spelt `tool_name`."""
    args: dict[str, Any] = Field(
        {}, validation_alias=AliasChoices("args", "parameters"), examples=[{"command": "echo hello"}]
    )
    """The tool's arguments. May be spelt `parameters`."""
    timeout: float | None = Field(None, gt=0, le=MAX_TIMEOUT_SECONDS)
    """Seconds from the start of the run. The smaller of this and the tool's own argument holds."""
    workspace_id: WorkspaceId | None = None
    """`default` if absent. A workspace is made on first use."""
    cache: bool = False
    """Add a `cache_control` hint to a large result."""
    project_id: Name | None = None
    agent_id: Name | None = None
    tool_context: dict[ContextKey, ContextValue] = Field({}, max_length=64, repr=False)
    """Secrets for the headers of registered tools. Erased when the call ends."""
    label: Name | None = None
    """Free text to find the execution by."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, body: Any) -> Any:
        return {k: v for k, v in body.items() if v is not None} if isinstance(body, dict) else body
