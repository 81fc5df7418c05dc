"""The one decision behind every outbound connection."""

import asyncio
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from toolbelt.egress.hosts import Address, address_of, authority, canonical, is_public
from toolbelt.egress.trust import EgressSettings, TrustedHost
from toolbelt.errors import ToolError
from toolbelt.tools.call import Gate

Resolver = Callable[[str], Awaitable[Sequence[str]]]

CONNECT_SECONDS = 15
_CONNECT_SECONDS_PER_ADDRESS = 3
_LOOKUP_CACHE_SECONDS = 10


class SystemResolver:
    """Remembers answers briefly, since a look-up costs more than a request on an open connection."""

    def __init__(self) -> None:
        self._answers: dict[str, list[str]] = {}
        self._expires_at = 0.0
        # Threads of its own, so that names that are slow to resolve never hold up the database.
        self._threads = ThreadPoolExecutor(32, "resolver")

    async def __call__(self, name: str) -> list[str]:
        if (now := time.monotonic()) > self._expires_at:
            self._answers, self._expires_at = {}, now + _LOOKUP_CACHE_SECONDS
        if name not in self._answers:
            lookup = self._threads.submit(socket.getaddrinfo, name, None, type=socket.SOCK_STREAM)
            found = await asyncio.wrap_future(lookup)
            self._answers[name] = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        return self._answers[name]


@dataclass(frozen=True)
class Destination:
    """Where the guard has allowed a connection to go. The name is never looked up again."""

    host: str
    port: int
    addresses: frozenset[Address]

    async def connect(
        self, tls: ssl.SSLContext | None = None
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        # IPv4 goes first because a broken IPv6 route is common, and silent.
        untried = sorted(self.addresses, key=lambda address: address.version)[:8]
        while True:
            address = str(untried.pop(0))
            try:
                async with asyncio.timeout(_CONNECT_SECONDS_PER_ADDRESS if untried else CONNECT_SECONDS):
                    return await asyncio.open_connection(
                        address, self.port, ssl=tls, server_hostname=self.host if tls else None, limit=1 << 18
                    )
            except ssl.SSLCertVerificationError as error:
                raise ToolError(
                    "tls_error",
                    f"The certificate of {self.host} was not accepted: {error.verify_message}. "
                    "An operator can trust a private CA by adding it to the bundle that SSL_CERT_FILE names",
                ) from None
            except OSError as error:
                if not untried:
                    raise ToolError(
                        "connection_failed",
                        f"Could not connect to {authority(self.host, self.port)}: {_reason(error)}",
                    ) from None


class Guard:
    def __init__(self, trusted_hosts: Iterable[str] | None = None, resolver: Resolver | None = None) -> None:
        entries = EgressSettings().trusted_hosts if trusted_hosts is None else trusted_hosts
        self._trusted = [TrustedHost.parse(entry) for entry in entries]
        self._resolve = resolver or SystemResolver()

    async def admit(
        self, organization_id: str, gate: Gate, host: str, port: int, also: Sequence[TrustedHost] = ()
    ) -> Destination:
        """Judge a connection without making it. A name that policy denies is not even looked up."""
        host = canonical(host)
        await gate.check_host(host)
        addresses = await self._addresses(host)
        allowed = frozenset(
            address
            for address in addresses
            if is_public(address)
            or any(entry.covers(organization_id, host, port, address) for entry in (*self._trusted, *also))
        )
        await gate.check_host(host, [str(address) for address in addresses])
        if not allowed:
            raise ToolError(
                "egress_blocked",
                f"Toolbelt blocked the connection to {host}, which is not at a public address. "
                f"An operator can allow it by adding {authority(host, port)} to TOOLBELT_TRUSTED_HOSTS",
            )
        return Destination(host, port, allowed)

    async def _addresses(self, host: str) -> list[Address]:
        if address := address_of(host):
            return [address]
        try:
            return [address for found in await self._resolve(host) if (address := address_of(found))]
        except (OSError, ValueError):
            raise ToolError("dns_error", f"Could not resolve the host {host}. Check its spelling") from None


@cache
def tls_context() -> ssl.SSLContext:
    """The host's trust, loaded once. Some Python builds find no system store, hence certifi's as well."""
    import certifi

    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"]:
        context.load_verify_locations(certifi.where())
    return context


def _reason(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer"
    if isinstance(error, ConnectionRefusedError):
        return "nothing is listening there"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed ({error.reason})"
    return error.strerror or "it closed the connection"
