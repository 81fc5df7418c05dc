"""A program's own function as a tool."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from toolbelt.belt.loop import call_either
from toolbelt.errors import ToolbeltError, ToolError
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Tool


class FunctionTool(Tool[BaseModel, Any]):
    """The signature gives the schema. A parameter annotated `Call` is left out, and gets the call."""

    def __init__(self, function: Callable[..., Any], name: str | None, description: str | None) -> None:
        self.id = self.name = name or function.__name__
        self.description = description or inspect.getdoc(function) or ""
        self._function = function
        hints = get_type_hints(function, include_extras=True)
        self.result = hints.get("return", Any)
        self._call_parameters = [name for name, hint in hints.items() if hint is Call]
        fields: dict[str, Any] = {
            p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
            for p in inspect.signature(function).parameters.values()
            if p.name not in self._call_parameters and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        self.arguments = create_model(self.id, __config__=ConfigDict(protected_namespaces=()), **fields)

    async def run(self, arguments: BaseModel, call: Call) -> Any:
        keywords = dict(arguments) | dict.fromkeys(self._call_parameters, call)
        try:
            return await call_either(self._function, **keywords)
        except ToolbeltError:
            raise
        except Exception as error:
            raise ToolError("tool_failed", f"{type(error).__name__}: {error}") from error
