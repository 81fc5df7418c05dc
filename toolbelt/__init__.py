"""Toolbelt runs tools for AI agents. The names here load on first use, so the client imports quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolbelt.belt import NativeToolBelt, ToolFailed, ToolRegistry
    from toolbelt.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client", "NativeToolBelt", "ToolFailed", "ToolRegistry"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'toolbelt' has no attribute {name!r}")
    return getattr(importlib.import_module(".client" if name.endswith("Client") else ".belt", __name__), name)
