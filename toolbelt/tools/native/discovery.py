"""`tool_search` and `tool_activate`."""

from typing import Any

from pydantic import BaseModel, Field

from toolbelt.errors import ToolError
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Place, Tool


class SearchArguments(Arguments):
    query: str = Field(max_length=2000)
    """Words for what the tool should do, or its name. Empty for any tools."""
    limit: int = Field(10, ge=1, le=100)
    """The most results to return."""


class Match(BaseModel):
    id: str
    name: str
    description: str
    input_schema: dict[str, Any]


class ToolSearch(Tool[SearchArguments, list[Match]]):
    id = "tool_search"
    name = "Tool Search"
    description = (
        "Search the tools that are available but not yet in your list. "
        "Returns the best matches first, each with its input schema."
    )
    arguments = SearchArguments
    result = list[Match]

    def place(self, arguments: SearchArguments) -> Place:
        return Place.API

    async def run(self, arguments: SearchArguments, call: Call) -> list[Match]:
        found = await call.backends.deferred.search(call, arguments.query, arguments.limit)
        return [Match.model_validate(tool, from_attributes=True) for tool in found]


class ActivateArguments(Arguments):
    tool_id: str = Field(alias="toolId")
    """An `id` that tool_search returned."""


class ToolActivate(Tool[ActivateArguments, str]):
    id = "tool_activate"
    name = "Tool Activate"
    description = "Add a tool that tool_search found to your list of tools."
    arguments = ActivateArguments
    result = str

    def place(self, arguments: ActivateArguments) -> Place:
        return Place.API

    async def run(self, arguments: ActivateArguments, call: Call) -> str:
        tools = await call.backends.deferred.activate(call, arguments.tool_id)
        if not tools:
            message = f"Unknown tool: '{arguments.tool_id}'. Use an id that tool_search returned"
            raise ToolError("unknown_tool", message)
        return f"Activated {', '.join(repr(tool.id) for tool in tools)}"


TOOLS = [ToolSearch(), ToolActivate()]
