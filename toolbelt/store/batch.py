"""Group commit on one bare connection, for the statements that every call makes."""

import asyncio
import fcntl
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy

from toolbelt.errors import Unavailable

T = TypeVar("T")

UNREACHABLE = "The database is unavailable; try again shortly"
CROWDED_SECONDS = 0.02
"""How long after writes last met each other that SQLite's commits go to a thread."""


class Link:
    """A driver connection in autocommit mode, outside the pool."""

    def __init__(self, engine: sqlalchemy.Engine) -> None:
        self.dialect = engine.dialect
        pooled = engine.raw_connection()
        self.connection = cast(Any, pooled.driver_connection)
        pooled.detach()
        self._keep_open = pooled
        if self.dialect.name == "postgresql":
            self.connection.autocommit = True
        self.cursor = self.connection.cursor()


Work = Callable[[Link], Any]
Result = tuple[Any, Exception | None]


class Batcher(ABC):
    """Runs one batch at a time. What arrives meanwhile makes up the next."""

    def __init__(self, engine: sqlalchemy.Engine) -> None:
        self._engine = engine
        self._link: Link | None = None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Work, bool, asyncio.Future[Any]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def write(self, work: Callable[[Link], T]) -> T:
        return await self._enqueue(work, True)

    async def read(self, work: Callable[[Link], T]) -> T:
        return await self._enqueue(work, False)

    def close(self) -> None:
        self._thread.shutdown()
        self._disconnect()

    @abstractmethod
    async def _attempt(self, works: list[Work], writes: bool) -> list[Any]:
        """Run all of them and commit, or roll back and raise."""

    async def _take_turn(self) -> None:
        """Wait for other processes' writes, so that what arrives meanwhile can join this batch."""
        return

    def _enqueue(self, work: Callable[[Link], T], writes: bool) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.append((work, writes, future))
        self._flushing = self._flushing or loop.create_task(self._flush())
        return future

    async def _flush(self) -> None:
        try:
            while self._waiting:
                await self._take_turn()
                batch, self._waiting = self._waiting, []
                results = await self._run([entry[0] for entry in batch], any(entry[1] for entry in batch))
                for (_, _, future), (value, error) in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_exception(error) if error else future.set_result(value)
        finally:
            self._flushing = None

    async def _run(self, works: list[Work], writes: bool, *, retry: bool = True) -> list[Result]:
        try:
            return [(value, None) for value in await self._attempt(works, writes)]
        except (self._engine.dialect.loaded_dbapi.OperationalError, sqlalchemy.exc.OperationalError):
            self._disconnect()
            if retry:
                return await self._run(works, writes, retry=False)
            return [(None, Unavailable(UNREACHABLE)) for _ in works]
        except Exception as error:
            if len(works) == 1:
                return [(None, error)]
            return [(await self._run([work], writes))[0] for work in works]

    def _on_thread(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _connected(self) -> Link:
        if self._link and getattr(self._link.connection, "closed", False):
            self._link = None
        self._link = self._link or Link(self._engine)
        return self._link

    def _disconnect(self) -> None:
        if self._link:
            with suppress(self._engine.dialect.loaded_dbapi.Error):
                self._link.connection.close()
        self._link = None


class PostgresqlBatcher(Batcher):
    """Everything runs on the thread, since the network may stall."""

    async def _attempt(self, works: list[Work], writes: bool) -> list[Any]:
        def attempt() -> list[Any]:
            link = self._connected()
            with link.connection.transaction() if writes else nullcontext():
                return [work(link) for work in works]

        return await self._on_thread(attempt)


class SqliteBatcher(Batcher):
    """Statements run on the event loop, since they cost less than a hop to a thread and back.

    So does the commit of a call that is alone. In a crowd, the thread waits for the disk instead.
    """

    def __init__(self, engine: sqlalchemy.Engine, lock_path: Path) -> None:
        super().__init__(engine)
        self._lock = lock_path.open("ab")
        self._reader: Link | None = None
        self._crowded_until = 0.0

    async def read(self, work: Callable[[Link], T]) -> T:
        self._reader = self._reader or Link(self._engine)
        return work(self._reader)

    def close(self) -> None:
        super().close()
        self._lock.close()
        if self._reader:
            self._reader.connection.close()

    async def _attempt(self, works: list[Work], writes: bool) -> list[Any]:
        await self._take_turn()
        try:
            link = self._connected()
            link.cursor.execute("BEGIN IMMEDIATE")
            values = [work(link) for work in works]
        except BaseException:
            self._end_turn(None)
            raise
        if len(works) > 1:
            self._crowded_until = time.monotonic() + CROWDED_SECONDS
        if time.monotonic() < self._crowded_until:
            await self._on_thread(self._end_turn, link)
        else:
            self._end_turn(link)
        return values

    async def _take_turn(self) -> None:
        """Taking a lock that this file already has succeeds at once."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            await self._on_thread(fcntl.flock, self._lock, fcntl.LOCK_EX)

    def _end_turn(self, to_commit: Link | None) -> None:
        try:
            if to_commit:
                to_commit.connection.commit()
        finally:
            if self._link and self._link.connection.in_transaction:
                self._link.connection.rollback()
            fcntl.flock(self._lock, fcntl.LOCK_UN)
