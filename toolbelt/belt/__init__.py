"""The tools as a library, with no server, queue or database."""

from toolbelt.belt.native import NativeToolBelt
from toolbelt.belt.registry import ToolFailed, ToolRegistry

__all__ = ["NativeToolBelt", "ToolFailed", "ToolRegistry"]
