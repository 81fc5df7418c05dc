"""Requests to one server as one user, repeated only when that is safe."""

import getpass
import json
import logging
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import httpx

from toolbelt.client.errors import Unreachable, refusal
from toolbelt.client.retries import Retries
from toolbelt.client.server import Server
from toolbelt.client.wire import FileBody, Wire, exchange
from toolbelt.errors import BadRequest, SetupError, ToolbeltError

log = logging.getLogger("toolbelt.client")

CONNECT_SECONDS = 10
SILENCE_SECONDS = 70.0
"""A connection that is quiet for longer is replaced, and the new one takes up the same call."""
TRANSFER_SECONDS = 660.0
"""For requests that cannot be taken up again. The server gives those 600 s."""
FIRST_CONTACT_SECONDS = 2
"""A server that has never answered is more likely absent than restarting."""
HELD_SECONDS = 10

_USER = "x-allternit-user-id"
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_PASSING = (429, 502, 503, 504)


class Connection:
    def __init__(
        self,
        make_wire: Callable[..., Wire],
        server: Server,
        user_id: str | None,
        organization_id: str | None,
        retry_seconds: float,
    ) -> None:
        self.url = server.url
        self._retry_seconds = retry_seconds
        self._reached = False
        user_id = user_id or os.environ.get("TOOLBELT_USER")
        self._guessed_user = not user_id
        headers = {
            "authorization": f"Bearer {server.key}",
            _USER: user_id or _login_name(),
            "x-allternit-organization-id": organization_id or os.environ.get("TOOLBELT_ORGANIZATION"),
        }
        try:
            url = httpx.URL(server.url)
        except httpx.InvalidURL as error:
            raise SetupError(f"{server.url!r} is not a URL: {error}") from None
        self.wire = make_wire(
            base_url=url,
            headers={name: value.encode() for name, value in headers.items() if value},
            # A proxy would be shown the local key. Certificates are slow to load, and plain HTTP needs none.
            trust_env=url.scheme == "https" or url.host not in ("127.0.0.1", "::1", "localhost"),
            verify=url.scheme == "https",
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=60),
        )

    def prepare(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        files: Any = None,
        silence_seconds: float = SILENCE_SECONDS,
    ) -> httpx.Request:
        """`body` is a `FileBody`, or anything else as JSON."""
        content, sent = None, {name: value.encode() for name, value in (headers or {}).items()}
        if isinstance(body, FileBody):
            sent["content-length"] = b"%d" % body.size
        elif body is not None:
            sent["content-type"] = b"application/json"
            content = json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")
        request = self.wire.http.build_request(
            method,
            path,
            content=content,
            files=files,
            params={name: value for name, value in (query or {}).items() if value is not None} or None,
            headers=[(name.encode(), value) for name, value in sent.items()],
            timeout=httpx.Timeout(silence_seconds, connect=CONNECT_SECONDS),
        )
        if isinstance(body, FileBody):
            request.stream = body
        return request

    async def json(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """For a request that is harmless to repeat."""
        return parsed(await self.send(self.prepare(method, path, body, **options)))

    async def keyed(self, path: str, body: Any, key: str | None = None) -> Any:
        """A POST that the server acts on once, however often it arrives."""
        return await self.json("POST", path, body, headers={"idempotency-key": key or os.urandom(16).hex()})

    async def pages(self, path: str, limit: int | None = None, **query: Any) -> list[Any]:
        found: list[Any] = []
        while limit is None or len(found) < limit:
            size = 100 if limit is None else min(limit - len(found), 100)
            page = await self.json("GET", path, query=query | {"limit": size})
            found += page["data"]
            if not (cursor := page.get("next_cursor")):
                break
            query["cursor"] = cursor
        return found

    async def send(
        self,
        request: httpx.Request,
        *,
        into: BinaryIO | None = None,
        repeatable: bool = True,
        refusals_pass: bool = True,
    ) -> httpx.Response:
        """Gives a 2xx response or raises. With `into`, the body of a 200 goes there.

        Turn off `refusals_pass` where a 429 or 503 can be a recorded outcome, which no retry would change.
        """
        retries, maybe_done = Retries(), False
        while True:
            started, retry_after = time.monotonic(), None
            try:
                async with exchange(self.wire, request) as response:
                    await self._receive(response, into)
            except httpx.TransportError as fault:
                error, lost = self._failure(fault), not isinstance(fault, _NEVER_SENT)
            else:
                status, retry_after = response.status_code, response.headers.get("retry-after")
                if response.is_success or (maybe_done and request.method == "DELETE" and status == 404):
                    return response
                if not (passing := self._passing(response)):
                    continue
                error, lost = passing, status != httpx.codes.TOO_MANY_REQUESTS
            if (lost and not repeatable) or (retry_after and not refusals_pass):
                raise error
            maybe_done |= lost
            held = time.monotonic() - started > HELD_SECONDS and "idempotency-key" in request.headers
            if held and not retry_after and await self._alive():
                retries.reset()
            await self._pause(retries, error, retry_after)

    async def events(self, path: str) -> AsyncGenerator[tuple[str, Any], None]:
        """Server-sent events as (name, data), resumed after every break. The caller knows the last."""
        retries, resume = Retries(), dict[str, str]()
        while True:
            error: ToolbeltError | None = Unreachable(f"{self.url} ended the event stream early")
            retry_after = None
            try:
                async with exchange(self.wire, self.prepare("GET", path, headers=resume)) as response:
                    self._reached = True
                    if response.is_success:
                        async for fields in _frames(self.wire.lines(response)):
                            retries.reset()
                            if "data" in fields:
                                resume = {"last-event-id": fields["id"]}
                                yield fields["event"], json.loads(fields["data"])
                    else:
                        await self.wire.read(response)
                        error, retry_after = self._passing(response), response.headers.get("retry-after")
            except httpx.TransportError as fault:
                error = self._failure(fault)
            if error:
                await self._pause(retries, error, retry_after)

    async def _receive(self, response: httpx.Response, into: BinaryIO | None) -> None:
        self._reached = True
        if into is None or response.status_code != httpx.codes.OK:
            await self.wire.read(response)
            return
        into.truncate(into.seek(0))
        async for chunk in self.wire.chunks(response):
            await self.wire.on_disk(into.write, chunk)

    def _failure(self, fault: httpx.TransportError) -> ToolbeltError:
        if isinstance(fault, httpx.LocalProtocolError):
            raise BadRequest(f"The request cannot be sent: {fault}") from None
        self._reached |= not isinstance(fault, _NEVER_SENT)
        return Unreachable(f"No answer from {self.url}: {str(fault) or type(fault).__name__}")

    def _passing(self, response: httpx.Response) -> ToolbeltError | None:
        """A refusal that is worth a retry, or None if it is mended already. Any other is raised."""
        error = refusal(response)
        if self._guessed_user and error.status == 403 and _USER in error.message:
            # A key that is bound to a user refuses the login name, and needs no other.
            self.wire.http.headers.pop(_USER, None)
            if response.request.headers.pop(_USER, None):
                return None
        if error.status not in _PASSING:
            raise error
        return error

    async def _pause(self, retries: Retries, error: ToolbeltError, retry_after: str | None) -> None:
        allowed = self._retry_seconds if self._reached else min(self._retry_seconds, FIRST_CONTACT_SECONDS)
        if (seconds := retries.pause(allowed, retry_after)) is None:
            raise error
        # The server's own words may tell of lost state. One dropped connection is not worth a mention.
        if (retry_after or retries.failures > 2) and self._reached and error.message != retries.reported:
            retries.reported = error.message
            log.warning("%s. Trying again for up to %g s.", error.message.rstrip("."), allowed)
        await self.wire.sleep(seconds)

    async def _alive(self) -> bool:
        """Tells a long call, which may outlast any number of connections, from a server that hangs."""
        with suppress(httpx.TransportError):
            probe = self.prepare("GET", "/healthz", silence_seconds=CONNECT_SECONDS)
            async with exchange(self.wire, probe) as response:
                return response.is_success
        return False


async def _frames(lines: AsyncIterator[str]) -> AsyncIterator[dict[str, str]]:
    """The fields of each whole event. The server sends every value on one line."""
    fields: dict[str, str] = {}
    async for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield fields
            fields = {}


def parsed(response: httpx.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise refusal(response) from None


def _login_name() -> str | None:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return None
