"""The HTTP proxy behind each sandbox's tunnel. It runs in the worker, and asks the guard about everything."""

import asyncio
import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from toolbelt.egress.duplex import Duplex, explain, refuse
from toolbelt.egress.guard import Destination, Guard
from toolbelt.egress.hosts import authority, canonical
from toolbelt.egress.mirrors import PROXY_PORT, SandboxNetwork, sandbox_network
from toolbelt.errors import InvalidArguments, PolicyDenied, ToolbeltError, Unavailable
from toolbelt.tools.call import Gate

if TYPE_CHECKING:
    from toolbelt.sandbox.channel import OnConnection
    from toolbelt.sandbox.stream import Stream

MAX_HEAD_BYTES = 64 << 10
IDLE_SECONDS = 60
HALF_CLOSED_SECONDS = 10
RECHECK_SECONDS = 5

_CONNECT = re.compile(rb"CONNECT (\[[0-9A-Fa-f:.]{2,45}\]|[\w.-]{1,254}):(\d{1,5}) HTTP/1\.[01]\r\n")


def connection_handler(
    organization_id: str, gate: Gate, guard: Guard | None = None, network: SandboxNetwork | None = None
) -> "OnConnection":
    async def handle(stream: "Stream") -> None:
        proxy = _Proxy(organization_id, gate, guard or _guard(), network or sandbox_network(), stream)
        await proxy.serve(int.from_bytes(await stream.read(2)))

    return handle


@cache
def _guard() -> Guard:
    return Guard()


class _Proxy:
    def __init__(
        self, organization_id: str, gate: Gate, guard: Guard, network: SandboxNetwork, client: Duplex
    ) -> None:
        self._organization_id, self._gate, self._guard = organization_id, gate, guard
        self._network, self._client = network, client

    async def serve(self, local_port: int) -> None:
        if local_port != PROXY_PORT:
            if host := self._network.forwarded.get(local_port):
                await self._connect(host, local_port, b"", b"")
            return
        received = await self._read_head()
        if not received.startswith(b"CONNECT "):
            await self._forward(self._client, received, None)
            return
        _, complete, rest = received.partition(b"\r\n\r\n")
        target = _CONNECT.match(received)
        if not (complete and target and 0 < int(target[2]) < 65536):
            await refuse(self._client, InvalidArguments("CONNECT needs a host and a port"), "")
        host, port = canonical(target[1].decode()), int(target[2])
        await self._connect(host, port, rest, b"HTTP/1.1 200 Connection established\r\n\r\n")

    async def _read_head(self) -> bytes:
        received = b""
        async with asyncio.timeout(IDLE_SECONDS):
            while b"\r\n\r\n" not in received and len(received) <= MAX_HEAD_BYTES:
                if not (data := await self._client.read()):
                    break
                received += data
        return received

    async def _admit(self, host: str, port: int) -> Destination:
        return await self._guard.admit(self._organization_id, self._gate, host, port, self._network.trusted)

    async def _connect(self, host: str, port: int, received: bytes, greeting: bytes) -> None:
        scheme = self._network.locked.get((host, port))
        try:
            to = await self._admit(host, port)
            streams = None if scheme else await to.connect()
        except ToolbeltError as error:
            await refuse(self._client, error, host)
        if streams:
            await self._splice(to, *streams, received, greeting)
            return
        await self._client.write(greeting)
        if scheme == "https":
            client, received = self._network.authority.decrypt(self._client, received), b""
        else:
            client = self._client
        await self._forward(client, received, f"{scheme}://{authority(host, port)}")

    async def _forward(self, client: Duplex, received: bytes, origin: str | None) -> None:
        from toolbelt.egress.forwarding import Forwarder

        await Forwarder(client, self._admit, self._network, origin).serve(received)

    async def _splice(
        self,
        to: Destination,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        received: bytes,
        greeting: bytes,
    ) -> None:
        heard = asyncio.Event()

        async def send_up() -> None:
            with suppress(OSError, ToolbeltError):
                data = received or await self._client.read()
                while data and not writer.is_closing():
                    writer.write(data)
                    await writer.drain()
                    data = await self._client.read()
                if not writer.is_closing():
                    writer.write_eof()
            # A client that has only stopped sending looks the same as one that has gone.
            heard.set()
            while heard.is_set():
                heard.clear()
                await asyncio.sleep(HALF_CLOSED_SECONDS)

        async def send_down() -> None:
            with suppress(OSError, ToolbeltError):
                await self._client.write(greeting)
                while data := await reader.read(1 << 18):
                    heard.set()
                    await self._client.write(data)

        tasks = [asyncio.create_task(send_down()), asyncio.create_task(send_up())]
        try:
            while not (await asyncio.wait(tasks, timeout=RECHECK_SECONDS, return_when="FIRST_COMPLETED"))[0]:
                with suppress(Unavailable):
                    await self._gate.check_host(to.host, [str(address) for address in to.addresses])
        except PolicyDenied as error:
            raise explain(error, to.host) from None
        finally:
            writer.transport.abort()
            for task in tasks:
                task.cancel()
