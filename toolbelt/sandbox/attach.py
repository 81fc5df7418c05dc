"""Opens a container's attach stream on the event loop.

docker-py hands back a blocking socket, which asyncio cannot adopt once it is wrapped in TLS.
"""

import asyncio
import ssl
from typing import cast
from urllib.parse import urlsplit

import docker

from toolbelt.errors import SetupError
from toolbelt.sandbox.channel import Channel
from toolbelt.sandbox.stream import SandboxLost


class _Upgrade(asyncio.Protocol):
    def __init__(self) -> None:
        self.head = b""
        self.answered = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.head += data
        if b"\r\n\r\n" in self.head:
            self.answered.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.answered.set()


async def attach(api: docker.APIClient, container_id: str) -> Channel:
    """The container must not have started, so that none of its output arrives with the headers."""
    upgrade = _Upgrade()
    transport = await _connect(api, upgrade)
    try:
        path = f"/v{api.api_version}/containers/{container_id}/attach?stream=1&stdin=1&stdout=1&stderr=1"
        headers = "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0"
        transport.write(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        await upgrade.answered.wait()
        if not upgrade.head.startswith((b"HTTP/1.1 101", b"HTTP/1.1 200")):
            raise SandboxLost(f"Docker refused to attach to the sandbox: {upgrade.head[:100]!r}")
    except BaseException:
        transport.abort()
        raise
    channel = Channel()
    transport.set_protocol(channel)
    channel.connection_made(transport)
    return channel


async def _connect(api: docker.APIClient, protocol: asyncio.Protocol) -> asyncio.Transport:
    loop, url = asyncio.get_running_loop(), urlsplit(api.base_url)
    if path := getattr(api.get_adapter(api.base_url), "socket_path", None):
        return (await loop.create_unix_connection(lambda: protocol, path))[0]
    if url.scheme not in ("http", "https") or not url.hostname or not url.port:
        raise SetupError("Sandboxes need a unix:// or tcp:// DOCKER_HOST. Forward an ssh:// engine's socket")
    context = _tls_context(api) if url.scheme == "https" else None
    return (await loop.create_connection(lambda: protocol, url.hostname, url.port, ssl=context))[0]


def _tls_context(api: docker.APIClient) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=api.verify if isinstance(api.verify, str) else None)
    if not api.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if api.cert:
        context.load_cert_chain(*cast(tuple[str, str], api.cert))
    return context
