"""A policy as it is written, and the checks that keep a slip from widening it."""

import base64
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from toolbelt.egress.hosts import WebUrl
from toolbelt.errors import BadRequest
from toolbelt.policy import patterns
from toolbelt.policy.shell.commands import CommandPattern
from toolbelt.tools.definition import Capability

MAX_RULES = 2000
MAX_STARS = 20

Action = Literal["allow", "ask", "deny"]
Pattern = Annotated[str, Field(min_length=1, max_length=1000)]

_COMPILERS: dict[str, Callable[[str], object]] = {
    "tool": patterns.tool_matcher,
    "capability": Capability,
    "file_path": patterns.path_matcher,
    "network_host": patterns.host_matcher,
    "command": CommandPattern,
}


class Rule(BaseModel):
    """Matches a call when every field that is given does."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    tool: Pattern | None = None
    capability: Capability | None = None
    file_path: Pattern | None = Field(None, alias="filePath")
    network_host: Pattern | None = Field(None, alias="networkHost")
    command: Pattern | None = None
    action: Action

    @field_validator("tool", "capability", "file_path", "network_host", "command")
    @classmethod
    def _can_match(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None:
            raise ValueError("has no value. Give one, or leave the field out to match everything")
        if value.count("*") > MAX_STARS:
            raise ValueError(f"may hold * at most {MAX_STARS} times")
        _COMPILERS[info.field_name or ""](value)
        return value

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Webhook(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: WebUrl = Field(max_length=2000)
    secret: str = Field(min_length=1, max_length=1000, repr=False)

    @property
    def key(self) -> bytes:
        return _webhook_key(self.secret)

    @field_validator("secret")
    @classmethod
    def _gives_a_key(cls, secret: str) -> str:
        _webhook_key(secret)
        return secret


def _webhook_key(secret: str) -> bytes:
    """As Standard Webhooks libraries read it, which is the only way that a receiver can verify."""
    try:
        key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    except ValueError:
        key = b""
    if not key or not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]+=*", secret):
        raise ValueError("must be whsec_ and then base64, such as `openssl rand -base64 32` prints")
    return key


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    rules: list[Rule] = Field(max_length=MAX_RULES)
    approval_webhook: Webhook | None = None


def parse_policy(document: Any) -> Policy:
    try:
        return Policy.model_validate(document)
    except ValidationError as error:
        faults = "; ".join(_explain(fault) for fault in error.errors(include_input=False)[:5])
        raise BadRequest(f"Invalid policy: {faults}") from None


def _explain(fault: ErrorDetails) -> str:
    reason = fault["msg"].removeprefix("Value error, ")
    match fault["loc"]:
        case ("rules", int(index), field):
            if fault["type"] == "extra_forbidden":
                known = ", ".join(info.alias or name for name, info in Rule.model_fields.items())
                reason = f"unknown field. A rule has {known}"
            return f"rule {index + 1}, field '{field}': {reason}"
        case ("rules", int(index)):
            return f"rule {index + 1} must be an object"
        case ():
            return "it must be an object with a 'rules' list"
        case location:
            return f"field '{'.'.join(map(str, location))}': {reason}"
