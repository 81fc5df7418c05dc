"""Tools as the listing and the model APIs describe them."""

import hashlib
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from toolbelt.tools.definition import Tool
from toolbelt.tools.native import find_native

MAX_NAME_LENGTH = 48
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_DIGEST_LENGTH = 10
_ROOT_KEYWORDS_REFUSED = ("allOf", "anyOf", "oneOf", "not", "enum", "const")


class Format(StrEnum):
    OPENAI = "openai"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"


def exported_name(tool_id: str) -> str:
    """A name that every model API takes. It depends on no other tool, so it never changes meaning."""
    safe = _UNSAFE.sub("_", tool_id)
    if (safe == tool_id and len(safe) <= MAX_NAME_LENGTH) or find_native(tool_id):
        return safe
    digest = hashlib.sha256(tool_id.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    return f"{safe[: MAX_NAME_LENGTH - _DIGEST_LENGTH - 1]}-{digest}"


def is_shortened(name: str) -> bool:
    return bool(re.fullmatch(f"[A-Za-z0-9_-]+-[0-9a-f]{{{_DIGEST_LENGTH}}}", name))


def exported_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Model APIs want a plain object at the root. A call is still checked against the whole schema."""
    kept = {key: value for key, value in schema.items() if key not in _ROOT_KEYWORDS_REFUSED}
    branches = [branch for key in ("allOf", "anyOf", "oneOf") for branch in _member(schema, key, list)]
    properties = {
        name: value if isinstance(value, dict) else {}
        for part in (*branches, schema)
        for name, value in _member(part, "properties", dict).items()
        if value is not False
    }
    if "required" in kept:
        kept["required"] = [name for name in _member(schema, "required", list) if isinstance(name, str)]
    return kept | {"type": "object", "properties": properties}


def _member(schema: Any, keyword: str, kind: type) -> Any:
    """An MCP server's schema may hold anything, and one bad entry makes a host refuse the whole list."""
    value = schema.get(keyword) if isinstance(schema, dict) else None
    return value if isinstance(value, kind) else kind()


def export(tools: Iterable[Tool[Any, Any]], format: Format | str) -> list[dict[str, Any]]:
    return [_export_one(tool, Format(format)) for tool in tools]


def _export_one(tool: Tool[Any, Any], format: Format) -> dict[str, Any]:
    named = {"name": exported_name(tool.id), "description": tool.description}
    schema = exported_schema(tool.input_schema)
    match format:
        case Format.OPENAI:
            return {"type": "function", "function": named | {"parameters": schema}}
        case Format.OPENAI_RESPONSES:
            return {"type": "function", **named, "parameters": schema, "strict": False}
        case Format.ANTHROPIC:
            return {**named, "input_schema": schema}
