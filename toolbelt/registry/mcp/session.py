"""One open session with an MCP server. The SDK is heavy, so this module is imported on first use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from mcp_types import Implementation

from toolbelt.egress.fetch import MAX_BODY_BYTES
from toolbelt.egress.transport import GuardedTransport
from toolbelt.errors import ToolError
from toolbelt.registry.headers import Credentials
from toolbelt.registry.upstream import upstream_error
from toolbelt.tools.call import Gate

T = TypeVar("T")
MAX_ACTIONS = 5000
MAX_PAGES = 500
_WRONG_TRANSPORT = (None, 400, 404, 405, 406)

# These log what a server sent, which may echo a secret. Every failure reaches the caller, masked.
for _name in ("mcp.client", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class SessionLost(Exception):
    """The server had forgotten the session, so it did not run the request."""


class McpSession:
    """Serves one request at a time, and is of no use after it has raised."""

    def __init__(self, url: str, credentials: Credentials, transport: GuardedTransport) -> None:
        self._url, self._credentials = url, credentials
        self._opened, self._closing = asyncio.Event(), asyncio.Event()
        self._wire = _Wire(transport, self._hang_up)
        self._client: Client | None = None
        self._failure: ToolError | None = None
        self._actions: dict[str, dict[str, Any]] = {}
        # The SDK's task groups must be entered and left by one task.
        self._holder = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        return not self._closing.is_set()

    def close(self) -> "asyncio.Task[None]":
        self._closing.set()
        if not self._opened.is_set():
            self._holder.cancel()
        return self._holder

    async def actions(self, gate: Gate) -> list[dict[str, Any]]:
        self._actions = await self._use(gate, _list)
        return [self._masked(action, "name") for action in self._actions.values()]

    async def call(self, gate: Gate, action: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """None if the server has no such tool."""
        if action not in self._actions:
            self._actions = await self._use(gate, _list)
        if action not in self._actions:
            return None
        required = self._actions[action]["inputSchema"].get("required") or ()
        given = {name: value for name, value in arguments.items() if value is not None or name in required}
        result = await self._use(gate, lambda client: client.call_tool(action, given))
        fields = {"content", "structured_content", "is_error"}
        reply = result.model_dump(mode="json", by_alias=True, exclude_none=True, include=fields)
        blocks = [self._masked(block, "type") for block in reply.pop("content")]
        return {"content": blocks} | self._masked(reply, "isError")

    def _masked(self, fields: dict[str, Any], kept: str) -> dict[str, Any]:
        """The protocol's own words stay, even if a context value happens to be one of them."""
        mask = self._credentials.mask
        return {name: value if name == kept else mask.json(value) for name, value in fields.items()}

    async def _use(self, gate: Gate, request: Callable[[Client], Awaitable[T]]) -> T:
        self._wire.guarded.gate = gate
        await self._opened.wait()
        if self._client is None:
            raise self._failure or upstream_error("The MCP server did not answer")
        try:
            return await request(self._client)
        except SessionNotFoundError:
            raise SessionLost from None
        except Exception as error:
            raise self._explain(error) from None

    async def _hold(self) -> None:
        """The SDK does not choose between the two transports, so try the likelier one first."""
        wire = self._wire
        likely_sse = httpx2.URL(self._url).path.rstrip("/").endswith("/sse")
        try:
            for wire.legacy in (likely_sse, not likely_sse):
                try:
                    return await self._serve()
                except Exception as error:
                    wrong_transport = not wire.error and wire.status in _WRONG_TRANSPORT
                    if not (self._failure and wrong_transport):
                        self._failure = self._explain(error)
                    if self._opened.is_set() or not wrong_transport:
                        return None
        finally:
            self._closing.set()
            self._opened.set()
            await wire.guarded.aclose()

    async def _serve(self) -> None:
        headers = {name.encode(): value.encode() for name, value in self._credentials.headers.items()}
        http = httpx2.AsyncClient(transport=self._wire, headers=headers, trust_env=False)

        def same_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
            return http

        streams = (
            sse_client(self._url, httpx_client_factory=same_client, max_sse_event_size=None)
            if self._wire.legacy
            else streamable_http_client(self._url, http_client=http, max_sse_event_size=None)
        )
        # Checking results would run the server's own schemas and patterns in this process.
        async with Client(
            streams,
            mode="legacy" if self._wire.legacy else "auto",
            cache=None,
            validate_tool_results=False,
            client_info=Implementation(name="toolbelt", version="1"),
        ) as self._client:
            self._opened.set()
            await self._closing.wait()

    def _hang_up(self) -> None:
        if self._opened.is_set():
            self._closing.set()

    def _explain(self, error: BaseException) -> ToolError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(known := self._wire.error or error, ToolError):
            return known
        said = self._credentials.mask.text(error.message) if isinstance(error, MCPError) else None
        if status := self._wire.status:
            return upstream_error(f"The MCP server answered {status}", said, status)
        return upstream_error(
            "The MCP server failed" if said else "The server's reply is not valid MCP", said
        )


async def _list(client: Client) -> dict[str, dict[str, Any]]:
    actions: dict[str, dict[str, Any]] = {}
    fields, cursor = {"name", "description", "input_schema"}, None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        actions |= {
            tool.name: tool.model_dump(mode="json", by_alias=True, include=fields) for tool in page.tools
        }
        if len(actions) > MAX_ACTIONS:
            break
        if not (cursor := page.next_cursor):
            return actions
    raise upstream_error(f"The MCP server lists more than {MAX_ACTIONS:,} tools or {MAX_PAGES} pages")


class _Wire(httpx2.AsyncBaseTransport):
    """Keeps the cause of a failure, which the SDK drops or, on the legacy transport, never reports."""

    def __init__(self, guarded: GuardedTransport, hang_up: Callable[[], None]) -> None:
        self.guarded, self.hang_up = guarded, hang_up
        self.legacy = False
        self.received_bytes = 0
        self.status: int | None = None
        self.error: ToolError | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        listening = request.method == "GET" and "last-event-id" not in request.headers
        if listening and not self.legacy:
            return httpx2.Response(405)  # Nothing here wants the server's unprompted messages.
        request.headers["accept-encoding"] = "identity"
        self.received_bytes = 0
        try:
            response = await self.guarded.handle_async_request(request)
        except ToolError as error:
            self.error, response = error, httpx2.Response(502)
        if request.method != "DELETE":
            self.status = response.status_code if response.is_error else None
        if response.is_error and self.legacy:
            self.hang_up()
        response.headers.pop("content-encoding", None)  # Inflating it would pass the size limit.
        response.stream = _Body(response.stream, self, listening)
        return response


class _Body(httpx2.AsyncByteStream):
    """Bounds what arrives between one request and the next, on either transport."""

    def __init__(self, stream: Any, wire: _Wire, listening: bool) -> None:
        self._stream, self._wire, self._listening = stream, wire, listening

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                self._wire.received_bytes += len(chunk)
                if self._wire.received_bytes > MAX_BODY_BYTES:
                    limit = f"{MAX_BODY_BYTES >> 20} MB"
                    raise ToolError("too_large", f"The MCP server's reply is over {limit}. Ask for less")
                yield chunk
        except ToolError as error:
            self._wire.error = error
        if self._listening:
            self._wire.hang_up()

    async def aclose(self) -> None:
        await self._stream.aclose()
