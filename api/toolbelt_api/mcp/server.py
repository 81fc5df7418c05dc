"""Joins a `Belt` to the MCP SDK. It keeps no sessions, so any API process can take any request."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
import mcp_types as types
import structlog
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.types import Receive, Scope, Send

from toolbelt.errors import ToolbeltError
from toolbelt.installation import Installation
from toolbelt_api.bodies import MAX_BODY_BYTES
from toolbelt_api.mcp.belt import Belt

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]

INSTRUCTIONS = (
    "Shell, code and file tools share one persistent workspace at /workspace. "
    "There may be more tools than are listed: find them with tool_search and call them with tool_call."
)


class Endpoint:
    def __init__(self, installation: Installation) -> None:
        server = _Server(
            "toolbelt",
            version=version("native-toolbelt"),
            instructions=INSTRUCTIONS,
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
            get_tool_input_schema=lambda name: None,  # Or the SDK would list every tool on every call.
        )
        server.middleware.clear()
        self._sdk = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_BODY_BYTES)
        self._ready = asyncio.Event()
        self._running = asyncio.create_task(self._run())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._ready.wait()
        await self._sdk.handle_request(scope, receive, send)

    async def aclose(self) -> None:
        self._running.cancel()
        await asyncio.wait([self._running])

    async def _run(self) -> None:
        async with self._sdk.run():
            self._ready.set()
            await anyio.sleep_forever()


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    page = await _explained(_belt(context).page(params.cursor if params else None))
    return types.ListToolsResult.model_validate(page)


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    async def progress(seconds: float, message: str) -> None:
        await context.session.report_progress(seconds, message=message)

    belt, modern = _belt(context), context.protocol_version in MODERN_PROTOCOL_VERSIONS
    try:
        result = await _explained(belt.call(params.name, params.arguments or {}, progress))
    except asyncio.CancelledError:
        if modern:  # Only since 2026-07-28 does hanging up mean "cancel".
            with anyio.CancelScope(shield=True), suppress(ToolbeltError):
                await belt.abandon()
        raise
    if params.name == "tool_activate" and not (modern or result["isError"]):
        await context.session.send_notification(types.ToolListChangedNotification(), context.request_id)
    return types.CallToolResult.model_validate(result)


def _belt(context: Context) -> Belt:
    assert context.request
    belt: Belt = context.request.state.belt
    return belt


async def _explained(work: Awaitable[T]) -> T:
    """The SDK would show an older client the text of any exception."""
    try:
        return await work
    except ToolbeltError as error:
        code = types.INVALID_PARAMS if error.status < 500 else types.INTERNAL_ERROR
        raise MCPError(code, error.message) from None
    except Exception:
        structlog.get_logger().exception("An MCP request failed")
        raise MCPError(types.INTERNAL_ERROR, "Toolbelt failed on this request; see its log") from None
