"""One open session with an MCP server. The SDK is heavy, so this module is imported on first use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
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


@dataclass
class _Attempt:
    """Follows a request into the SDK's tasks, and brings back what the SDK would not say."""

    gate: Gate
    status: int | None = None
    error: ToolError | None = None


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


class McpSession:
    def __init__(self, url: str, credentials: Credentials, transport: GuardedTransport) -> None:
        self._url, self._credentials, self._transport = url, credentials, transport
        self._client: Client | None = None
        self._failure: ToolError | None = None
        self._opened, self._closing = asyncio.Event(), asyncio.Event()
        self._actions: dict[str, dict[str, Any]] = {}
        # The SDK's task groups must be entered and left by one task.
        self._holder = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        return not (self._closing.is_set() or self._holder.done())

    def close(self) -> "asyncio.Task[None]":
        self._closing.set()
        if not self._opened.is_set():
            self._holder.cancel()
        return self._holder

    async def actions(self, gate: Gate) -> list[dict[str, Any]]:
        self._actions = await self._use(gate, self._list)
        return [self._credentials.mask.json(action) for action in self._actions.values()]

    async def call(self, gate: Gate, action: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """None if the server has no such tool."""
        if action not in self._actions:
            await self.actions(gate)
        if action not in self._actions:
            return None
        required = self._actions[action]["inputSchema"].get("required") or ()
        given = {name: value for name, value in arguments.items() if value is not None or name in required}
        result = await self._use(gate, lambda client: client.call_tool(action, given))
        fields = {"content", "structured_content", "is_error"}
        reply = result.model_dump(mode="json", by_alias=True, exclude_none=True, include=fields)
        return dict(self._credentials.mask.json(reply))

    async def _list(self, client: Client) -> dict[str, dict[str, Any]]:
        actions: dict[str, dict[str, Any]] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            fields = {"name", "description", "input_schema"}
            actions |= {tool.name: tool.model_dump(by_alias=True, include=fields) for tool in page.tools}
            if len(actions) > MAX_ACTIONS:
                break
            if not (cursor := page.next_cursor):
                return actions
        raise upstream_error(f"The MCP server lists more than {MAX_ACTIONS:,} tools or {MAX_PAGES} pages")

    async def _use(self, gate: Gate, request: Callable[[Client], Awaitable[T]]) -> T:
        await self._opened.wait()
        if self._client is None:
            raise self._failure or upstream_error("The MCP server did not answer")
        token = _attempt.set(attempt := _Attempt(gate))
        try:
            return await request(self._client)
        except SessionNotFoundError:
            self.close()
            raise SessionLost from None
        except Exception as error:
            if attempt.error or attempt.status or not isinstance(error, MCPError):
                self._actions = {}
            raise self._explain(attempt, error) from None
        finally:
            _attempt.reset(token)

    async def _hold(self) -> None:
        """The SDK does not choose between the two transports, so try the likelier one first."""
        likely_sse = httpx2.URL(self._url).path.rstrip("/").endswith("/sse")
        try:
            for legacy in (likely_sse, not likely_sse):
                _attempt.set(attempt := _Attempt(self._transport.gate))
                try:
                    return await self._serve(legacy)
                except Exception as error:
                    wrong_transport = not attempt.error and attempt.status in _WRONG_TRANSPORT
                    if not (self._failure and wrong_transport):
                        self._failure = self._explain(attempt, error)
                    if self._opened.is_set() or not wrong_transport:
                        return None
        finally:
            self._closing.set()
            self._opened.set()
            await self._transport.aclose()

    async def _serve(self, legacy: bool) -> None:
        def hang_up() -> None:
            if self._opened.is_set():
                self._closing.set()

        headers = {name.encode(): value.encode() for name, value in self._credentials.headers.items()}
        http = httpx2.AsyncClient(
            transport=_Watched(self._transport, hang_up if legacy else None), headers=headers, trust_env=False
        )
        streams = (
            sse_client(self._url, httpx_client_factory=lambda **_: http, max_sse_event_size=MAX_BODY_BYTES)  # type: ignore[arg-type]
            if legacy
            else streamable_http_client(self._url, http_client=http, max_sse_event_size=MAX_BODY_BYTES)
        )
        # Checking results would run the server's own schemas and patterns in this process.
        async with Client(
            streams,
            mode="legacy" if legacy else "auto",
            cache=None,
            validate_tool_results=False,
            client_info=Implementation(name="toolbelt", version="1"),
        ) as self._client:
            self._opened.set()
            await self._closing.wait()

    def _explain(self, attempt: _Attempt, error: BaseException) -> ToolError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if attempt.error or isinstance(error, ToolError):
            return attempt.error or error  # type: ignore[return-value]
        said = self._credentials.mask.text(error.message) if isinstance(error, MCPError) else None
        if attempt.status:
            return upstream_error(f"The MCP server answered {attempt.status}", said, attempt.status)
        return upstream_error("The MCP server failed" if said else "The server does not speak MCP", said)


class _Watched(httpx2.AsyncBaseTransport):
    """Notes each request's fate, so that one failure does not end the calls beside it.

    `hang_up` is for the legacy transport, on which the SDK would wait forever after a failure.
    """

    def __init__(self, guarded: GuardedTransport, hang_up: Callable[[], None] | None) -> None:
        self._guarded, self._hang_up = guarded, hang_up

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        listening = request.method == "GET" and "last-event-id" not in request.headers
        if listening and not self._hang_up:
            return httpx2.Response(405)  # Nothing here wants the server's unprompted messages.
        attempt = _attempt.get()
        self._guarded.gate = attempt.gate
        request.headers["accept-encoding"] = "identity"
        try:
            response = await self._guarded.handle_async_request(request)
        except ToolError as error:
            attempt.error, response = error, httpx2.Response(502)
        attempt.status = response.status_code if response.is_error else None
        if response.is_error and self._hang_up:
            self._hang_up()
        response.headers.pop("content-encoding", None)
        response.stream = _Body(response.stream, attempt, self._hang_up if listening else None)
        return response


class _Body(httpx2.AsyncByteStream):
    """Bounds a reply. The legacy transport's one long stream is bounded by the SDK, per event."""

    def __init__(self, stream: Any, attempt: _Attempt, hang_up: Callable[[], None] | None) -> None:
        self._stream, self._attempt, self._hang_up = stream, attempt, hang_up

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._stream:
                if not self._hang_up and (size := size + len(chunk)) > MAX_BODY_BYTES:
                    limit = f"{MAX_BODY_BYTES >> 20} MB"
                    raise ToolError("too_large", f"The MCP server's reply is over {limit}. Ask for less")
                yield chunk
        except ToolError as error:
            self._attempt.error = error
        finally:
            if self._hang_up:
                self._hang_up()

    async def aclose(self) -> None:
        await self._stream.aclose()
