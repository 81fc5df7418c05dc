"""Third-party servers on loopback: an HTTP API, and one MCP server behind every transport."""

import asyncio
import base64
import json
import socket
import threading
from contextlib import asynccontextmanager

import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from tests.stack import eventually

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
LONG_ACTION = "summarise.every_pull_request_review_comment_in_the_repository"
ACTIONS = {
    "add": "Add two numbers",
    "whoami": "Show the credentials that were sent",
    "fail": "Always fails",
    "search": "Search the wiki",
    "picture": "Draw something",
    "huge": "Return too much",
    "hang": "Never returns",
    LONG_ACTION: "Has a name that no model API takes",
}
PAGE_SIZE = 3


class Raw:
    """Starlette passes a plain ASGI call only to an object."""

    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


class Upstream:
    def __init__(self, port=0):
        self.requests, self.calls, self.hanging = [], [], 0
        self._socket = socket.create_server(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._mcp = Server("wiki", on_list_tools=self._list_tools, on_call_tool=self._call_tool)
        self._sessions = StreamableHTTPSessionManager(self._mcp)
        self._sse = SseServerTransport("/messages")
        routes = [
            Route("/mcp", Raw(self._sessions.handle_request)),
            Route("/old/mcp", Raw(self._handshake_only)),
            Route("/sse", Raw(self._stream), methods=["GET"]),
            Route("/events", Raw(self._stream), methods=["GET"]),
            Route("/messages", Raw(self._sse.handle_post_message)),
            Route("/{path:path}", self._http, methods=METHODS),
        ]
        app = Starlette(routes=routes, lifespan=self._lifespan)
        config = uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=0.1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()

    @asynccontextmanager
    async def _lifespan(self, _):
        async with self._sessions.run():
            yield

    async def _http(self, request):
        """Echoes the request. `status`, `redirect`, `reply` and `type` in the query change that."""
        query, body = request.query_params, await request.body()
        seen = {
            "method": request.method,
            "path": request.scope["raw_path"].decode(),
            "query": query.multi_items(),
            "headers": dict(request.headers),
            "body": body.decode("latin-1"),
        }
        if request.headers.get("content-type", "").startswith("multipart/"):
            async with request.form() as form:
                seen["form"] = [[name, await _part(value)] for name, value in form.multi_items()]
        self.requests.append(seen)
        if request.url.path == "/hang":
            await request.receive()
        if "redirect" in query:
            return RedirectResponse(query["redirect"])
        status = int(query.get("status", 200))
        if "reply" in query:
            return Response(query["reply"], status, media_type=query.get("type", "application/json"))
        return JSONResponse(seen, status)

    async def _handshake_only(self, scope, receive, send):
        """Like a server from before 2026-07-28, it has sessions and refuses the newer version."""
        if Request(scope).headers.get("mcp-protocol-version", "") >= "2026":
            return await Response(status_code=400)(scope, receive, send)
        return await self._sessions.handle_request(scope, receive, send)

    async def _stream(self, scope, receive, send):
        if scope["method"] != "GET":
            return await Response(status_code=405)(scope, receive, send)
        async with self._sse.connect_sse(scope, receive, send) as streams:
            return await self._mcp.run(*streams, self._mcp.create_initialization_options())

    async def _list_tools(self, context, params):
        start = int(params.cursor or 0) if params else 0
        schema = {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}}
        tools = [types.Tool(name=n, description=d, input_schema=schema) for n, d in ACTIONS.items()]
        end = start + PAGE_SIZE
        return types.ListToolsResult(tools=tools[start:end], next_cursor=str(end) if tools[end:] else None)

    async def _call_tool(self, context, params):
        request, arguments = context.request, params.arguments or {}
        session = request.headers.get("mcp-session-id") or request.query_params.get("session_id")
        seen = {"name": params.name, "arguments": arguments, "headers": dict(request.headers)}
        self.calls.append(seen | {"session": session, "port": request.client.port})
        if params.name == "hang":
            self.hanging += 1
            try:
                await asyncio.Event().wait()
            finally:
                self.hanging -= 1
        if params.name == "picture":
            image = types.ImageContent(data=base64.b64encode(b"picture").decode(), mime_type="image/png")
            return types.CallToolResult(content=[image])
        structured = {"sum": arguments["a"] + arguments["b"]} if params.name == "add" else None
        text = "x" * arguments["a"] if params.name == "huge" else json.dumps(structured or seen)
        return types.CallToolResult(
            content=[types.TextContent(text=text)],
            structured_content=structured,
            is_error=params.name == "fail",
        )


async def _part(value):
    if isinstance(value, str):
        return value
    return {"filename": value.filename, "type": value.content_type, "data": (await value.read()).hex()}
