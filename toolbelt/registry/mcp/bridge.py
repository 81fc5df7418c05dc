"""Serves `/mcp` on standard input and output, for hosts that start their servers as commands."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types.version import LATEST_MODERN_VERSION, MODERN_PROTOCOL_VERSIONS

Context = ServerRequestContext[Any, Any]
_READ_SECONDS = 300


async def bridge(url: str, query: Mapping[str, str], headers: Mapping[str, str]) -> None:
    """It contacts the server only when asked something, so it outlives the server's restarts."""
    refusal: str | None = None

    async def note_refusal(response: httpx2.Response) -> None:
        nonlocal refusal
        refusal = (await response.aread())[:500].decode(errors="replace") if response.is_error else None

    @asynccontextmanager
    async def explained() -> AsyncIterator[None]:
        try:
            yield
        except ConnectionClosedError:
            raise MCPError(types.INTERNAL_ERROR, f"Cannot reach Toolbelt at {url}. Is it running?") from None
        except MCPError as error:
            raise MCPError(error.code, f"Toolbelt refused: {refusal}" if refusal else error.message) from None

    async def list_tools(_: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        async with explained():
            return await client.list_tools(cursor=params.cursor if params else None)

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        async with explained():
            progress = context.session.report_progress
            result = await client.call_tool(params.name, params.arguments, progress_callback=progress)
        if params.name == "tool_activate" and context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            await context.session.send_tool_list_changed()
        return result

    http = httpx2.AsyncClient(
        headers=dict(headers),
        timeout=httpx2.Timeout(10, read=_READ_SECONDS),
        event_hooks={"response": [note_refusal]},
        trust_env=httpx2.URL(url).host not in ("127.0.0.1", "::1", "localhost"),
    )
    endpoint = str(httpx2.URL(f"{url.rstrip('/')}/mcp", params=dict(query)))
    transport = streamable_http_client(endpoint, http_client=http, keep_open_on_network_error=True)
    client = Client(transport, mode=LATEST_MODERN_VERSION, cache=None, validate_tool_results=False)
    server = Server("toolbelt", on_list_tools=list_tools, on_call_tool=call_tool)
    async with http, client, stdio_server() as (reading, writing):
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        await server.run(reading, writing, options)
