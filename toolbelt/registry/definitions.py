"""What an admin registers: a project's HTTP and MCP tools, and an organisation's scripts."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from toolbelt.egress.hosts import WebUrl
from toolbelt.errors import BadRequest
from toolbelt.registry.headers import check_headers, check_key, mentions_context
from toolbelt.registry.names import ScriptName, ToolName
from toolbelt.registry.url_template import UrlTemplate
from toolbelt.tools.schema import explain

MAX_JSON_CHARACTERS = 256 * 1024
MAX_JSON_DEPTH = 64
MAX_FIELDS = 100
"""Each unknown one would be an error of its own, at a kilobyte each."""
ARGUMENTS_VARIABLE = "ALLTERNIT_TOOL_ARGS"
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_FIELDS_OF_TYPE = {
    "http": ("execute", "output_mapping", "preset_parameters"),
    "mcp": ("mcp", "actions", "denied_actions"),
}
_READ_ONLY = ("id", "project_id", "has_headers", "has_env", "created_at", "updated_at")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [v for v in level if isinstance(v, dict | list)]:
        depth += 1
        level = [child for v in level for child in (v.values() if isinstance(v, dict) else v)]
    return depth


def _strict_json(value: dict[str, Any]) -> dict[str, Any]:
    """Python's parsers take NaN, half a surrogate pair and any depth, none of which can be passed on."""
    if _depth(value) > MAX_JSON_DEPTH:
        raise ValueError(f"it is nested more than {MAX_JSON_DEPTH} levels deep")
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


def _part_of_definition(value: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > MAX_JSON_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_JSON_CHARACTERS:,} characters")
    if mentions_context(text):
        raise ValueError("a {{context:key}} reference is allowed only in headers")
    return value


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("type", "object") not in ("object", ["object"]):
        raise ValueError("a tool takes named arguments, so the schema's type must be 'object'")
    return schema


def _template(url: str) -> str:
    UrlTemplate(url)
    return url


def _fixed_url(url: str) -> str:
    if UrlTemplate(url).placeholders:
        raise ValueError("an MCP server's URL takes no {param} placeholders")
    return url


def _method(method: str) -> str:
    if method.upper() not in METHODS:
        raise ValueError(f"it must be one of {', '.join(METHODS)}")
    return method.upper()


Input = Annotated[dict[str, Any], AfterValidator(_strict_json)]
JsonObject = Annotated[Input, AfterValidator(_part_of_definition)]
Schema = Annotated[JsonObject, AfterValidator(_object_schema)]
Description = Annotated[str, Field(max_length=16_384)]
Actions = Annotated[list[Annotated[str, Field(max_length=256)]], Field(max_length=1000)]
ContextKeys = Annotated[list[Annotated[str, AfterValidator(check_key)]], Field(max_length=100)]
Url = Annotated[WebUrl, Field(max_length=8192)]
Headers = Annotated[dict[str, str], Field(max_length=64), AfterValidator(check_headers)]


class Body(BaseModel):
    """A misspelt field is refused, as it could leave a tool wider open than meant."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_reply(cls, data: Any) -> Any:
        if isinstance(data, dict) and len(data) > MAX_FIELDS:
            raise ValueError(f"An object has over {MAX_FIELDS} fields, so most of them are unknown")
        return {k: v for k, v in data.items() if k not in _READ_ONLY} if isinstance(data, dict) else data


class Target(Body):
    url: str
    headers: Headers | None = Field(None, exclude=True, repr=False)
    """Write-only. A value may hold `{{context:key}}`, which is filled from the call's `tool_context`."""


class HttpExecute(Target):
    url: Annotated[Url, AfterValidator(_template)]
    """May hold `{param}` placeholders in its path and query."""
    method: Annotated[str, AfterValidator(_method)] = "POST"
    body_mode: Literal["json", "multipart"] = "json"


class McpConfig(Target):
    url: Annotated[Url, AfterValidator(_fixed_url)]
    """A streamable HTTP or legacy SSE endpoint."""


class ToolFields(Body):
    description: Description | None = None
    parameters: Schema | None = None
    """A JSON Schema for the input."""
    execute: HttpExecute | None = None
    output_mapping: JsonObject | None = None
    """A JSON Logic template over `{output, input}`."""
    preset_parameters: JsonObject | None = None
    """Arguments that the caller can neither see nor change."""
    mcp: McpConfig | None = None
    actions: Actions | None = None
    """The server's tools to offer. All of them by default."""
    denied_actions: Actions | None = None
    context_keys: ContextKeys | None = None
    """The `tool_context` keys to forward as `X-Naturali-Context-<key>` headers. All of them by default."""


class ToolCreate(ToolFields):
    name: ToolName
    type: Literal["http", "mcp"] = "http"

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for type, fields in _FIELDS_OF_TYPE.items():
            if type == self.type and getattr(self, fields[0]) is None:
                raise ValueError(f"Missing '{fields[0]}' field, which an {type} tool needs")
            if type != self.type and (stray := [f for f in fields if getattr(self, f) is not None]):
                raise ValueError(f"'{stray[0]}' is for {type} tools only, and this is an {self.type} tool")
        return self

    @property
    def target(self) -> Target:
        target = self.execute or self.mcp
        assert target
        return target


class ToolUpdate(ToolFields):
    """An absent field is left alone, and `null` clears one."""

    name: ToolName | None = None
    type: Literal["http", "mcp"] | None = None
    """Cannot be changed."""

    def applied_to(self, old: dict[str, Any], old_headers: dict[str, str]) -> ToolCreate:
        changes = self.model_dump(exclude_unset=True)
        if changes.pop("type", old["type"]) != old["type"]:
            raise BadRequest("A tool's 'type' cannot be changed. Create a new tool instead")
        if not changes:
            raise BadRequest("Send at least one field to change")
        key = _FIELDS_OF_TYPE[old["type"]][0]
        target: Target | None = getattr(self, key)
        headers = old_headers
        if target and "headers" in target.model_fields_set:
            headers = target.headers or {}
        elif target and headers and UrlTemplate(target.url).origin != UrlTemplate(old[key]["url"]).origin:
            raise BadRequest(f"The URL's origin is changing, so send '{key}.headers' again, or {{}} for none")
        if target or key not in changes:
            changes[key] = old[key] | changes.get(key, {}) | {"headers": headers}
        try:
            return ToolCreate.model_validate(old | changes)
        except ValidationError as error:
            raise BadRequest(explain(error, "field")) from None


def _environment(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not (name.isascii() and name.isidentifier()) or name == ARGUMENTS_VARIABLE:
            raise ValueError(f"a name must be letters, digits and '_', and not {ARGUMENTS_VARIABLE}")
        if "\0" in value:
            raise ValueError(f"the value of '{name}' holds a NUL")
    return env


Environment = Annotated[
    dict[str, Annotated[str, Field(max_length=16_384)]], Field(max_length=64), AfterValidator(_environment)
]


class ScriptFields(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    description: Description | None = None
    runtime: Literal["python", "node", "bash", "rust"]
    source: str = Field(min_length=1, max_length=2**20)
    """Gets its arguments as JSON in `ALLTERNIT_TOOL_ARGS`, and prints its result."""
    parameters: Schema | None = None
    """A JSON Schema for the input."""
    network_enabled: bool = False
    timeout_secs: int = Field(30, ge=1, le=3600)


class ScriptDefinition(ScriptFields, Body):
    name: ScriptName
    """The name of a native tool replaces that tool in this organisation."""
    env: Environment | None = Field(None, exclude=True, repr=False)
    """Write-only. A PUT without it keeps the variables on file."""
