"""Requests that the proxy reads and sends on: plain HTTP, and all that go to a mirror with a password."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress

import h11
import httpx2

from toolbelt.egress import passwords
from toolbelt.egress.duplex import Duplex, refuse
from toolbelt.egress.guard import Destination
from toolbelt.egress.hosts import host_of, parse_url, port_of
from toolbelt.egress.mirrors import SandboxNetwork
from toolbelt.egress.proxy import IDLE_SECONDS, MAX_HEAD_BYTES
from toolbelt.egress.transport import Connections
from toolbelt.errors import InvalidArguments, ToolbeltError

Header = tuple[bytes, bytes]

_HOP_BY_HOP = (b"connection", b"expect", b"host", b"keep-alive", b"proxy-authorization", b"proxy-connection")


class Forwarder:
    """Serves one client's requests in turn. With an `origin`, they all go there."""

    def __init__(
        self,
        client: Duplex,
        admit: Callable[[str, int], Awaitable[Destination]],
        network: SandboxNetwork,
        origin: str | None,
    ) -> None:
        self._client, self._admit, self._network, self._origin = client, admit, network, origin
        self._http = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue(1)
        self._upstream = Connections(network.tls if origin else None, max_idle=1)

    async def serve(self, received: bytes) -> None:
        """The client is read all the while, so that a request it has given up on is dropped."""
        if received:
            self._http.receive_data(received)
        tasks = [asyncio.create_task(self._answer_all()), asyncio.create_task(self._listen())]
        try:
            done, _ = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._upstream.aclose()
        if tasks[0] in done:
            with suppress(h11.ProtocolError, httpx2.DecodingError):
                tasks[0].result()

    async def _listen(self) -> None:
        while data := await self._client.read():
            await self._inbox.put(data)

    async def _next_event(self) -> object:
        while True:
            try:
                if (event := self._http.next_event()) is not h11.NEED_DATA:
                    return event
            except h11.RemoteProtocolError:
                raise InvalidArguments("The sandbox's proxy takes only HTTP/1.1 and CONNECT") from None
            self._http.receive_data(await self._inbox.get())

    async def _answer_all(self) -> None:
        while True:
            host = ""
            try:
                async with asyncio.timeout(IDLE_SECONDS):
                    head = await self._next_event()
                if not isinstance(head, h11.Request):
                    return
                request = await self._request(head)
                host = host_of(request.url)
                to = await self._admit(host, port_of(request.url))
                mirror = passwords.add(self._network.mirrors, request)
                reply = await self._upstream.send(None, to, request)
            except ToolbeltError as error:
                await refuse(self._client, error, host)
            async with aclosing(reply):
                if mirror and reply.status_code in (401, 403):
                    await refuse(self._client, passwords.rejected(host), host)
                plain = reply.headers.raw, reply.aiter_raw
                await self._relay(reply, *(passwords.conceal(mirror, reply) if mirror else plain))
            if self._http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                return
            self._http.start_next_cycle()

    async def _request(self, head: h11.Request) -> httpx2.Request:
        target = head.target.decode("latin-1")
        if self._origin and not target.startswith("/"):
            raise InvalidArguments("A request to a mirror must give only a path")
        url = parse_url((self._origin or "") + target)
        headers = [(b"Host", url.netloc), *_end_to_end(head.headers.raw_items())]
        request = httpx2.Request(head.method.decode(), url, headers=headers)
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        if "transfer-encoding" in request.headers:
            request.headers.pop("content-length", None)
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)):
            request.stream = _Upload(self._next_event)
        else:
            await self._next_event()
        return request

    async def _relay(
        self, reply: httpx2.Response, headers: list[Header], body: Callable[[], AsyncIterator[bytes]]
    ) -> None:
        await self._send(
            h11.Response(
                status_code=reply.status_code, reason=reply.reason_phrase, headers=_end_to_end(headers)
            )
        )
        async for chunk in body():
            if chunk:
                await self._send(h11.Data(data=chunk))
        await self._send(h11.EndOfMessage())

    async def _send(self, event: h11.Event) -> None:
        if data := self._http.send(event):
            await self._client.write(data)


class _Upload(httpx2.AsyncByteStream):
    def __init__(self, next_event: Callable[[], Awaitable[object]]) -> None:
        self._next_event = next_event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next_event(), h11.Data):
            yield bytes(event.data)


def _end_to_end(headers: Iterable[Header]) -> list[Header]:
    return [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]
