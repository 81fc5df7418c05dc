"""The native tools. Each module here lists its own in `TOOLS`, so adding a tool is one new file."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from toolbelt.tools.definition import Tool


@cache
def native_tools() -> dict[str, Tool[Any, Any]]:
    modules = [importlib.import_module(m.name) for m in pkgutil.iter_modules(__path__, f"{__name__}.")]
    return {tool.id: tool for module in modules for tool in module.TOOLS}


def find_native(name: str) -> Tool[Any, Any] | None:
    """Model APIs allow no dot in a name, so `file_read` finds `file.read`."""
    tools = native_tools()
    tool = tools.get(name) or tools.get(name.replace("_", ".", 1))
    return tool if tool and tool.listed else None
