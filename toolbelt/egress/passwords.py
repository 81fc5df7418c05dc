"""A mirror's password: added to downloads on their way out, and kept out of what comes back."""

import re
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from urllib.parse import quote, unquote

import httpx2

from toolbelt.egress.hosts import basic_secret, host_of, port_of
from toolbelt.egress.package_config import Mirror
from toolbelt.errors import ToolError

# Masking a shorter password would damage indexes that merely contain the same word.
_SHORTEST_MASKED = 8
# Ways out of the mirror's folder that some servers honour, and npm's account and token routes.
_NOT_A_DOWNLOAD = re.compile(r"(^|/)\.\.?(/|$)|[;\\%]|^/*(-/|auth/(?!-/))")


def add(mirrors: Iterable[Mirror], request: httpx2.Request) -> Mirror | None:
    """Sign the request if it only reads from a mirror that has a password, and return that mirror."""
    url = request.url
    origin, path = (url.scheme, host_of(url), port_of(url)), unquote(url.raw_path.partition(b"?")[0])
    within = [m for m in mirrors if m.authorization and m.origin == origin and path.startswith(m.root)]
    mirror = max(
        within, key=lambda each: (path.startswith(httpx2.URL(each.url).path), len(each.root)), default=None
    )
    if (
        not mirror
        or request.method not in ("GET", "HEAD")
        or _NOT_A_DOWNLOAD.search(path[len(mirror.root) :])
    ):
        return None
    request.headers["Authorization"] = mirror.authorization or ""
    request.headers["Accept-Encoding"] = "identity"
    for name in [name for name in request.headers if name.startswith("x-")]:
        del request.headers[name]  # Such as X-HTTP-Method-Override.
    return mirror


def rejected(host: str) -> ToolError:
    return ToolError(
        "egress_blocked",
        f"The package mirror {host} refused this download with the password that the worker has for it",
    )


def conceal(
    mirror: Mirror, reply: httpx2.Response
) -> tuple[list[tuple[bytes, bytes]], Callable[[], AsyncIterator[bytes]]]:
    """The headers and body to pass on. Packages are left alone, since their hashes must hold."""
    secrets = _spellings(mirror.authorization or "")
    is_text = reply.status_code >= 300 or re.search("text/|json|xml", reply.headers.get("content-type", ""))
    dropped = {b"set-cookie", b"authorization"}
    if is_text and "content-encoding" in reply.headers:
        dropped |= {b"content-encoding", b"content-length"}
    headers = [
        (name, _mask(value, secrets)) for name, value in reply.headers.raw if name.lower() not in dropped
    ]
    return headers, (lambda: masked(reply.aiter_bytes(), secrets)) if is_text else reply.aiter_raw


async def masked(chunks: AsyncIterable[bytes], secrets: list[bytes]) -> AsyncIterator[bytes]:
    """The end of each chunk is held back, in case a secret goes on in the next."""
    held, reach = b"", max(map(len, secrets), default=1)
    async for chunk in chunks:
        held = _mask(held + chunk, secrets)
        yield held[:-reach]
        held = held[-reach:]
    yield held


def _mask(data: bytes, secrets: list[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, b"x" * len(secret))
    return data


def _spellings(authorization: str) -> list[bytes]:
    scheme, _, credential = authorization.rpartition(" ")
    found = {credential}
    if scheme == "Basic":
        found |= {secret := basic_secret(credential), quote(secret, safe="")}
    return sorted((each.encode() for each in found if len(each) >= _SHORTEST_MASKED), key=len, reverse=True)
