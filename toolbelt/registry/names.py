"""Public ids, and the names that a registered or script tool may take."""

import re
import secrets
import string
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from toolbelt.tools.native import find_native, native_tools

EXECUTION_WAIT, TOOL_CALL = "execution_wait", "tool_call"
"""The tools that the MCP endpoint adds."""

Prefix = Literal["tool", "proj", "agent"]


def new_id(prefix: Prefix) -> str:
    return f"{prefix}_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(16))


def is_id(prefix: Prefix, text: str) -> bool:
    return bool(re.fullmatch(f"{prefix}_[A-Za-z0-9]{{16}}", text))


def is_reserved(name: str) -> bool:
    """Whether the name means something that is not a listed tool."""
    unlisted = name in native_tools() and not find_native(name)
    return unlisted or name in (EXECUTION_WAIT, TOOL_CALL) or is_id("tool", name.partition("/")[0])


def _plain(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("it must have no control characters, and no space at either end")
    return name


def _unreserved(name: str) -> str:
    if is_reserved(name):
        raise ValueError(f"'{name}' is reserved")
    return name


def _not_native(name: str) -> str:
    if find_native(name):
        raise ValueError(f"'{name}' is the name of a native tool")
    return name


def _canonical(name: str) -> str:
    return native.id if (native := find_native(name)) else name


Name = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_plain)]
ToolName = Annotated[Name, AfterValidator(_unreserved), AfterValidator(_not_native)]
ScriptName = Annotated[Name, AfterValidator(_unreserved), AfterValidator(_canonical)]
