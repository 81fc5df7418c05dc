"""One caller's tools as an MCP host sees them, in the protocol's JSON."""

import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from toolbelt.errors import BadRequest, InvalidArguments, ToolbeltError
from toolbelt.files.service import stored_files
from toolbelt.gateway import Gateway
from toolbelt.identity import Caller
from toolbelt.installation import Installation
from toolbelt.registry.definitions import Input
from toolbelt.registry.names import EXECUTION_WAIT, TOOL_CALL
from toolbelt.registry.service import catalog
from toolbelt.request import ExecuteRequest, Name
from toolbelt.settings import Section
from toolbelt.store.executions import Execution
from toolbelt.tools.definition import Arguments
from toolbelt.tools.export import exported_name, exported_schema
from toolbelt.tools.schema import explain, input_schema
from toolbelt_api.mcp import results

Json = dict[str, Any]
Progress = Callable[[float, str], Awaitable[None]]
PROGRESS_SECONDS = 5


class McpSettings(Section):
    """MCP endpoint."""

    mcp_hold_seconds: float = Field(45, gt=0)
    """How long `/mcp` holds a slow or pending call before it answers with the `execution_id`."""


class ToolCall(Arguments):
    """Call a tool that tool_search found, whether or not it is in your list."""

    name: Name
    """An `id` that tool_search returned."""
    arguments: Input | None = None
    """As that tool's `input_schema` describes."""


class ExecutionWait(Arguments):
    """Go on waiting for a call that was still running, or still waiting for approval, and get its result."""

    execution_id: Name


_OWN_TOOLS = [
    {"name": name, "description": model.__doc__, "inputSchema": input_schema(TypeAdapter(model))}
    for name, model in ((TOOL_CALL, ToolCall), (EXECUTION_WAIT, ExecutionWait))
]


def _hold_seconds(installation: Installation) -> float:
    return McpSettings().mcp_hold_seconds


class Belt:
    def __init__(self, installation: Installation, caller: Caller, template: ExecuteRequest) -> None:
        """`template` has the workspace, project, agent and context of every call."""
        self._installation, self._caller, self._template = installation, caller, template
        self._gateway = installation.part(Gateway)
        self._started: Execution | None = None

    async def page(self, cursor: str | None) -> Json:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise BadRequest("The cursor is not one that this server gave")
        scope = await self._gateway.scope(self._caller, self._template.project_id, self._template.agent_id)
        listing = await self._installation.part(catalog).listing(scope, self._template.tool_context)
        entries = _OWN_TOOLS + [
            {
                "name": exported_name(tool.id),
                "title": tool.name,
                "description": tool.description,
                "inputSchema": exported_schema(tool.input_schema),
            }
            for tool in listing.tools
        ]
        tools: list[Json] = []
        room = results.MAX_REPLY_BYTES
        for position in range(int(cursor or 0), len(entries)):
            size = len(json.dumps(entries[position]))
            if size <= room:
                tools.append(entries[position])
                room -= size
            elif tools:
                return {"tools": tools, "nextCursor": str(position)}
        return {"tools": tools}

    async def call(self, name: str, arguments: Json, progress: Progress) -> Json:
        try:
            execution = await self._hold(await self._begin(name, arguments), progress)
            return await results.of(execution, self._installation.part(stored_files))
        except ToolbeltError as error:
            return results.failure(error.message)

    async def abandon(self) -> None:
        """Cancel the call that this request started."""
        if self._started and not self._started.ended:
            await self._gateway.cancel(self._started.id)

    async def _begin(self, name: str, arguments: Json) -> Execution:
        try:
            if name == EXECUTION_WAIT:
                wanted = ExecutionWait.model_validate(arguments)
                return await self._gateway.find(self._caller, wanted.execution_id)
            asked = ToolCall.model_validate(
                arguments if name == TOOL_CALL else {"name": name, "arguments": arguments}
            )
        except ValidationError as error:
            raise InvalidArguments(explain(error, "argument")) from None
        request = self._template.model_copy(update={"tool": asked.name, "args": asked.arguments or {}})
        self._started = await self._gateway.submit(self._caller, request)
        return self._started

    async def _hold(self, execution: Execution, progress: Progress) -> Execution:
        """Hosts give up on a call after about a minute."""
        started, hold_seconds = time.monotonic(), self._installation.part(_hold_seconds)
        while not execution.ended and (left_seconds := started + hold_seconds - time.monotonic()) > 0:
            execution = await self._gateway.wait(execution.id, min(left_seconds, PROGRESS_SECONDS))
            if not execution.ended:
                await progress(time.monotonic() - started, f"{execution.id} is {execution.status}")
        return execution
