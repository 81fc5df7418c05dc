"""A program's tools: the active ones that a model sees, and the deferred ones that it can search for."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeVar, cast, overload

from toolbelt.belt.function_tool import FunctionTool
from toolbelt.belt.loop import block_on
from toolbelt.errors import ToolError
from toolbelt.identity import Owner
from toolbelt.tools.backends import Backends
from toolbelt.tools.call import Call, Outcome
from toolbelt.tools.deferred import Index, rank
from toolbelt.tools.definition import Tool
from toolbelt.tools.export import Format, export, exported_name

OWNER = Owner("local", "local")

F = TypeVar("F", bound=Callable[..., Any])
Json = Mapping[str, Any]
Perform = Callable[[Call, Tool[Any, Any], Any], Awaitable[Outcome]]


class ToolFailed(ToolError):
    """What `execute` raises. `result` is whatever output there was."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.error_code or "", outcome.error or "", details=outcome.details)
        self.result = outcome.result


@dataclass(frozen=True)
class RegisteredTool:
    definition: Tool[Any, Any]
    _perform: Perform

    @property
    def id(self) -> str:
        return self.definition.id

    @property
    def description(self) -> str:
        return self.definition.description

    @property
    def input_schema(self) -> dict[str, Any]:
        return self.definition.input_schema

    async def attempt(
        self, arguments: Json | None = None, context: Json | None = None, *, timeout: float | None = None
    ) -> Outcome:
        """Like `execute`, but a failure is returned, and so is any `notice`."""
        try:
            parsed = self.definition.parse(dict(arguments or {}))
        except ToolError as error:
            return Outcome(error=error.message, error_code=error.code)
        limit_seconds = self.definition.time_limit(parsed, timeout)
        # The belt supplies the back ends of its own tools. A function uses none.
        call = Call(secrets.token_hex(16), OWNER, cast(Backends, SimpleNamespace()), limit_seconds)
        call.context = context or {}
        return await self._perform(call, self.definition, parsed)

    async def execute(
        self, arguments: Json | None = None, context: Json | None = None, *, timeout: float | None = None
    ) -> Any:
        """The tool's result, as JSON values. Raises `ToolFailed`."""
        return _result(await self.attempt(arguments, context, timeout=timeout))

    def execute_sync(
        self, arguments: Json | None = None, context: Json | None = None, *, timeout: float | None = None
    ) -> Any:
        return block_on(self.execute(arguments, context, timeout=timeout))


class ToolRegistry:
    def __init__(self) -> None:
        self._tools: dict[str, RegisteredTool] = {}
        self._active: set[str] = set()
        self._exported: dict[str, str] = {}
        self._index: Index | None = None

    @overload
    def register(
        self, function: F, *, name: str | None = None, description: str | None = None, deferred: bool = False
    ) -> F: ...

    @overload
    def register(
        self, *, name: str | None = None, description: str | None = None, deferred: bool = False
    ) -> Callable[[F], F]: ...

    def register(
        self,
        function: F | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        deferred: bool = False,
    ) -> F | Callable[[F], F]:
        """Add a function, async or not, as a tool. Also a decorator."""

        def add(function: F) -> F:
            self.add(FunctionTool(function, name, description), deferred=deferred)
            return function

        return add(function) if function else add

    def add(self, tool: Tool[Any, Any], perform: Perform = Call.perform, *, deferred: bool = False) -> None:
        if taken := self.get_tool(tool.id) or self.get_tool(exported_name(tool.id)):
            raise ValueError(f"The name {tool.id!r} is taken by the tool {taken.id!r}")
        self._tools[tool.id] = RegisteredTool(tool, perform)
        self._exported[exported_name(tool.id)] = tool.id
        self._index = None
        if not deferred:
            self._active.add(tool.id)

    def get_tool(self, name: str) -> RegisteredTool | None:
        """By its id, or by the name that `export` gave it. A deferred tool is found too."""
        return self._tools.get(self._exported.get(name, name))

    def list_tools(self) -> list[RegisteredTool]:
        """The active tools."""
        return [tool for tool in self._tools.values() if tool.id in self._active]

    def export(self, format: Format | str) -> list[dict[str, Any]]:
        """The active tools, for the `openai`, `openai-responses` or `anthropic` API."""
        return export((tool.definition for tool in self.list_tools()), format)

    def search(self, query: str, limit: int = 10) -> list[RegisteredTool]:
        """The deferred tools that match best."""
        self._index = self._index or Index([tool.definition for tool in self._tools.values()])
        return [self._tools[tool.id] for tool in rank([self._index], query, limit, skip=self._active)]

    def activate(self, name: str) -> RegisteredTool | None:
        if tool := self.get_tool(name):
            self._active.add(tool.id)
        return tool

    async def attempt(
        self,
        name: str,
        arguments: Json | None = None,
        context: Json | None = None,
        *,
        timeout: float | None = None,
    ) -> Outcome:
        if tool := self.get_tool(name):
            return await tool.attempt(arguments, context, timeout=timeout)
        return Outcome(error=f"Unknown tool: '{name}'", error_code="unknown_tool")

    async def execute(
        self,
        name: str,
        arguments: Json | None = None,
        context: Json | None = None,
        *,
        timeout: float | None = None,
    ) -> Any:
        return _result(await self.attempt(name, arguments, context, timeout=timeout))

    def execute_sync(
        self,
        name: str,
        arguments: Json | None = None,
        context: Json | None = None,
        *,
        timeout: float | None = None,
    ) -> Any:
        return block_on(self.execute(name, arguments, context, timeout=timeout))


@dataclass(frozen=True)
class RegistryDeferred:
    """A registry, as `tool_search` and `tool_activate` use it."""

    registry: ToolRegistry

    async def search(self, call: Call, query: str, limit: int) -> Sequence[Tool[Any, Any]]:
        return [tool.definition for tool in self.registry.search(query, limit)]

    async def activate(self, call: Call, tool_id: str) -> Sequence[Tool[Any, Any]]:
        return [tool.definition] if (tool := self.registry.activate(tool_id)) else []


def _result(outcome: Outcome) -> Any:
    if not outcome.success:
        raise ToolFailed(outcome)
    return outcome.result
