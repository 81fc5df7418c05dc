"""The only code that differs between the two clients.

Everything above it is written once, as coroutines. On a `BlockingWire` those never suspend, so `finish` can
run them to the end with no event loop and no thread.
"""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager
from typing import Any, BinaryIO, Protocol, TypeVar, cast

import httpx

T = TypeVar("T")
CHUNK_BYTES = 1 << 20


class Wire(Protocol):
    @property
    def http(self) -> httpx.Client | httpx.AsyncClient: ...

    async def send(self, request: httpx.Request) -> httpx.Response:
        """Returns once the headers are in."""

    async def read(self, response: httpx.Response) -> None: ...

    def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]: ...

    def lines(self, response: httpx.Response) -> AsyncIterator[str]: ...

    async def close(self, thing: Any) -> None:
        """A response, or `http`."""

    async def sleep(self, seconds: float) -> None: ...

    async def on_disk(self, function: Callable[..., T], *arguments: Any) -> T: ...


class AsyncWire:
    def __init__(self, **options: Any) -> None:
        import asyncio

        self._asyncio = asyncio
        self.http = httpx.AsyncClient(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request, stream=True)

    async def read(self, response: httpx.Response) -> None:
        await response.aread()

    def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        return response.aiter_bytes(CHUNK_BYTES)

    def lines(self, response: httpx.Response) -> AsyncIterator[str]:
        return response.aiter_lines()

    async def close(self, thing: Any) -> None:
        await thing.aclose()

    async def sleep(self, seconds: float) -> None:
        await self._asyncio.sleep(seconds)

    async def on_disk(self, function: Callable[..., T], *arguments: Any) -> T:
        return await self._asyncio.to_thread(function, *arguments)


class BlockingWire:
    def __init__(self, **options: Any) -> None:
        self.http = httpx.Client(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request, stream=True)

    async def read(self, response: httpx.Response) -> None:
        response.read()

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    async def lines(self, response: httpx.Response) -> AsyncGenerator[str, None]:
        for line in response.iter_lines():
            yield line

    async def close(self, thing: Any) -> None:
        thing.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def on_disk(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise RuntimeError("A coroutine on a blocking wire waited for an event loop")


@asynccontextmanager
async def exchange(wire: Wire, request: httpx.Request) -> AsyncIterator[httpx.Response]:
    response = await wire.send(request)
    try:
        yield response
    finally:
        await wire.close(response)


class FileBody(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A file as a request's body, which either wire can send, and send again."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, 2)

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        for start in range(0, self.size, CHUNK_BYTES):
            yield self._file.read(min(CHUNK_BYTES, self.size - start))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        import asyncio

        chunks = iter(self)
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk
