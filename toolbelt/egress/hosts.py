"""One spelling for each host, and which addresses are public."""

import base64
import socket
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from toolbelt.errors import InvalidArguments

if TYPE_CHECKING:
    from httpx2 import URL

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through in some or all Python versions. The last is Azure's host agent.
_NOT_PUBLIC = [
    ip_network(network)
    for network in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16/32")
]


@lru_cache(maxsize=1024)
def address_of(host: str) -> Address | None:
    """The address that `host` spells, in any form that a resolver takes, such as `0x7f.1`."""
    try:
        address = ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def canonical(host: str) -> str:
    host = host.strip("[]").lower().removesuffix(".")
    return str(address_of(host) or host)


@lru_cache(maxsize=1024)
def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        embedded = IPv4Address(address.packed[12:]) if address in _NAT64 else address.sixtofour
        if embedded:
            return is_public(embedded)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in n for n in _NOT_PUBLIC)


def parse_url(text: str) -> "URL":
    from httpx2 import URL, InvalidURL

    try:
        url = URL(text.strip())
    except (InvalidURL, ValueError) as error:
        raise InvalidArguments(f"The URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise InvalidArguments("The URL must start with http:// or https:// and name a host")
    if not 0 < port_of(url) < 65536:
        raise InvalidArguments("The URL's port must be between 1 and 65535")
    return url


def _valid_url(text: str) -> str:
    try:
        parse_url(text)
    except InvalidArguments as error:
        raise ValueError(error.message) from None
    return text.strip()


WebUrl = Annotated[str, AfterValidator(_valid_url)]


def host_of(url: "str | URL") -> str:
    """The host as policy and the guard see it: lower case, in ASCII, with no port or final dot."""
    return canonical((parse_url(url) if isinstance(url, str) else url).raw_host.decode())


def port_of(url: "URL") -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def basic_secret(encoded: str) -> str:
    """The password in Basic credentials, or else the user, which may be a token. Empty if malformed."""
    with suppress(ValueError):
        user, _, password = base64.b64decode(encoded).decode().partition(":")
        return password or user
    return ""
