"""An httpx transport that asks the guard before every request, even on a connection that is open.

httpcore speaks HTTP/1.1 here, but its own pool would look names up again, and it costs more than the request.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import httpcore2
import httpx2

from toolbelt.egress.guard import Destination, Guard, tls_context
from toolbelt.egress.hosts import host_of, port_of
from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.idle import Idle
from toolbelt.tools.call import Gate

_IDLE_SECONDS = 30
# Many servers hang up after 5 s, and a request that crosses with that cannot always be sent again.
_IDLE_SECONDS_FOR_WRITES = 4


class _Socket(httpcore2.AsyncNetworkStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self._reader.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            if self._writer.is_closing():
                raise ConnectionResetError
            self._writer.write(buffer)
            await self._writer.drain()
        except OSError as error:
            raise httpcore2.WriteError from error

    async def aclose(self) -> None:
        self.close()

    def close(self) -> None:
        self._writer.transport.abort()

    @property
    def hung_up(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing()


class _Connection:
    def __init__(self, key: Hashable, origin: httpcore2.Origin, socket: _Socket) -> None:
        self.key = key
        self.socket = socket
        self.http = httpcore2.AsyncHTTP11Connection(origin, socket)
        self.http.READ_NUM_BYTES = 1 << 18


class Connections:
    """Keeps connections open for the next request with the same owner, origin and allowed addresses."""

    def __init__(self, tls: ssl.SSLContext | None = None, max_idle: int = 128) -> None:
        self._tls = tls
        self._idle: Idle[_Connection] = Idle(lambda each: each.socket.close(), _IDLE_SECONDS, max_idle)

    async def send(self, owner: Hashable, to: Destination, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        core_url = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        core = httpcore2.Request(
            request.method, core_url, headers=request.headers.raw, content=request.stream
        )
        key = (owner, url.raw_scheme, url.raw_host, to)
        repeatable = request.method in ("GET", "HEAD") and isinstance(request.stream, httpx2.ByteStream)
        idle_seconds = _IDLE_SECONDS if repeatable else _IDLE_SECONDS_FOR_WRITES
        if connection := self._idle.take(key, lambda each: not each.socket.hung_up, idle_seconds):
            try:
                return await self._exchange(connection, core, to.host)
            except ToolError:
                if not repeatable:
                    raise
        streams = await to.connect(self._tls or tls_context() if url.scheme == "https" else None)
        return await self._exchange(_Connection(key, core_url.origin, _Socket(*streams)), core, to.host)

    async def aclose(self) -> None:
        self._idle.close_all()

    def release(self, connection: _Connection) -> None:
        if connection.http.is_available():
            self._idle.keep(connection.key, connection)

    async def _exchange(
        self, connection: _Connection, request: httpcore2.Request, host: str
    ) -> httpx2.Response:
        with _explained(host):
            reply = await connection.http.handle_async_request(request)
        body = _Body(self, connection, reply.stream, host)
        return httpx2.Response(reply.status, headers=reply.headers, stream=body, extensions=reply.extensions)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, pool: Connections, connection: _Connection, stream: Any, host: str) -> None:
        self._pool, self._connection, self._stream, self._host = pool, connection, stream, host

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _explained(self._host):
            async for chunk in self._stream:
                yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._pool.release(self._connection)


class GuardedTransport(httpx2.AsyncBaseTransport):
    """For an `httpx2.AsyncClient`, such as the MCP SDK's. It raises `ToolError` and sets no time limits.

    Its connections are its own. `gate` may be replaced between requests.
    """

    def __init__(self, guard: Guard, organization_id: str, gate: Gate) -> None:
        self.gate = gate
        self._guard, self._organization_id = guard, organization_id
        self._connections = Connections()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        to = await self._guard.admit(self._organization_id, self.gate, host_of(url), port_of(url))
        return await self._connections.send(self._organization_id, to, request)

    async def aclose(self) -> None:
        await self._connections.aclose()


@contextmanager
def _explained(host: str) -> Iterator[None]:
    """The libraries' own messages quote headers, which may be secret."""
    try:
        yield
    except httpcore2.LocalProtocolError:
        raise InvalidArguments("The request has a method or header that HTTP does not allow") from None
    except (httpcore2.RemoteProtocolError, OSError):
        message = f"{host} closed the connection early, or sent something that is not HTTP"
        raise ToolError("connection_failed", message) from None
