"""`Fetch` through the guard: every hop is judged, nothing is remembered, and replies are bounded."""

import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace

import httpx2

from toolbelt.egress.fetch import HEADER_NAME_CHARACTER, UNFIT_FOR_A_HEADER, Request, Response
from toolbelt.egress.guard import Guard
from toolbelt.egress.hosts import basic_authorization, host_of, parse_url, port_of
from toolbelt.egress.transport import Connections
from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.tools.call import Call, Gate

MAX_REDIRECTS = 10

_DEFAULT_HEADERS = {
    "user-agent": "Mozilla/5.0 (compatible; Toolbelt)",
    "accept": "*/*",
    "accept-encoding": "gzip, deflate",
}
_ALWAYS_SECRET = ("authorization", "cookie", "proxy-authorization")
# Another `Host` would reach a site that policy never saw, on a shared server. The rest frame the body.
_NEVER_THE_CALLERS = ("host", "content-length", "transfer-encoding", "accept-encoding")
_UNREADABLE_CODING = re.compile(r"\b(br|zstd|compress)\b", re.IGNORECASE)
_HEADER_NAME = re.compile(f"{HEADER_NAME_CHARACTER}+")


class GuardedFetch:
    def __init__(self, guard: Guard | None = None) -> None:
        self.guard = guard or Guard()
        self._connections = Connections()

    async def __call__(self, call: Call, request: Request, /) -> Response:
        return await self.send(call.owner.organization_id, call.gate, request)

    async def send(self, organization_id: str, gate: Gate, request: Request) -> Response:
        """For use outside a call, where the time limit is the caller's to set."""
        url = parse_url(request.url)
        for _ in range(MAX_REDIRECTS + 1):
            to = await self.guard.admit(organization_id, gate, host_of(url), port_of(url))
            outgoing = httpx2.Request(
                request.method, url, headers=_headers(request, url), content=request.body
            )
            reply = await self._connections.send(organization_id, to, outgoing)
            if not (request.follow_redirects and reply.has_redirect_location):
                return await _receive(reply, request, url)
            await reply.aclose()
            request, url = _redirect(request, url, reply)
        raise ToolError("too_many_redirects", f"Gave up after {MAX_REDIRECTS} redirects, at {to.host}")

    async def aclose(self) -> None:
        await self._connections.aclose()


class _Streamed(Response):
    def __init__(self, reply: httpx2.Response, url: httpx2.URL, max_bytes: int) -> None:
        public_url = url.copy_with(userinfo=b"") if url.userinfo else url
        super().__init__(reply.status_code, headers=reply.headers, url=str(public_url))
        self._reply, self._host, self._max_bytes = reply, url.host, max_bytes

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        size = 0
        try:
            async with aclosing(self._reply.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    self.check_size(size := size + len(chunk))
                    yield chunk
        except httpx2.DecodingError:
            raise ToolError("bad_reply", f"The compressed reply from {self._host} is damaged") from None
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        await self._reply.aclose()

    def check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise ToolError(
                "too_large",
                f"The reply from {self._host} is over the limit of {self._max_bytes / 2**20:g} MB. "
                "Ask for less, or download it in a sandbox with curl",
            )


async def _receive(reply: httpx2.Response, request: Request, url: httpx2.URL) -> Response:
    streamed = _Streamed(reply, url, request.max_bytes)
    try:
        if _UNREADABLE_CODING.search(streamed.headers.get("content-encoding", "")):
            raise ToolError("bad_reply", f"{url.host} compressed its reply in a way that was not asked for")
        if request.method != "HEAD" and (length := streamed.headers.get("content-length", "")).isdecimal():
            streamed.check_size(int(length))
    except ToolError:
        await streamed.aclose()
        raise
    if request.stream:
        return streamed
    body = b"".join([chunk async for chunk in streamed.chunks()])
    return Response(streamed.status, body, streamed.headers, streamed.url)


def _headers(request: Request, url: httpx2.URL) -> list[tuple[bytes, bytes]]:
    headers = dict(_DEFAULT_HEADERS)
    if url.userinfo:
        headers["authorization"] = basic_authorization(url.username, url.password)
    for name, value in (*request.headers.items(), *request.secret_headers.items()):
        if not _HEADER_NAME.fullmatch(name):
            raise InvalidArguments(f"{name[:100]!r} is not a valid header name")
        if UNFIT_FOR_A_HEADER.search(value):
            raise InvalidArguments(f"The header '{name}' holds a line break or another control character")
        if name.lower() not in _NEVER_THE_CALLERS:
            headers[name.lower()] = value.strip()
    return [(name.title().encode(), value.encode()) for name, value in headers.items()]


def _redirect(request: Request, url: httpx2.URL, reply: httpx2.Response) -> tuple[Request, httpx2.URL]:
    try:
        target = parse_url(str(url.join(reply.headers["location"])))
    except (InvalidArguments, httpx2.InvalidURL, ValueError):
        raise ToolError(
            "bad_reply", f"{url.host} redirected to something that is not a web address"
        ) from None
    if (target.scheme, target.raw_host, target.port) != (url.scheme, url.raw_host, url.port):
        request = replace(request, headers=_without(request.headers, _ALWAYS_SECRET), secret_headers={})
    status, method = reply.status_code, request.method
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        request = replace(request, method="GET", body=None, headers=_without(request.headers, "content-"))
    return request, target


def _without(headers: Mapping[str, str], prefixes: str | tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not name.lower().startswith(prefixes)}
