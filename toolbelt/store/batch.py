"""Group commit on one bare connection, for the statements that every call makes."""

import asyncio
import fcntl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy

from toolbelt.errors import Unavailable

T = TypeVar("T")

UNREACHABLE = "The database is unavailable; try again shortly"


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


class Batcher:
    """SQLite is called on the event loop, since a commit costs less than a hop to a thread and back.

    PostgreSQL is called on a thread, since the network may stall.
    """

    def __init__(self, engine: sqlalchemy.Engine, sqlite_lock: Path | None) -> None:
        self._engine = engine
        self._lock = sqlite_lock.open("ab") if sqlite_lock else None
        self._link: Link | None = None
        self._waiting: list[tuple[Work, bool, asyncio.Future[Any]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def write(self, work: Callable[[Link], T]) -> T:
        return await self._enqueue(work, True)

    async def read(self, work: Callable[[Link], T]) -> T:
        return work(self._connected()) if self._lock else await self._enqueue(work, False)

    def close(self) -> None:
        self._disconnect()
        if self._lock:
            self._lock.close()

    def _enqueue(self, work: Callable[[Link], T], writes: bool) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.append((work, writes, future))
        if not self._flushing:
            self._flushing = loop.create_task(self._flush())
        return future

    async def _flush(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                works, writes = [entry[0] for entry in batch], any(entry[1] for entry in batch)
                if self._lock:
                    results = self._run(works, writes)
                else:
                    results = await asyncio.to_thread(self._run, works, writes)
                for (_, _, future), (value, error) in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_exception(error) if error else future.set_result(value)
        finally:
            self._flushing = None

    def _run(self, works: list[Work], writes: bool, *, retry: bool = True) -> list[Result]:
        try:
            link = self._connected()
            values = self._commit(link, works) if writes else [work(link) for work in works]
            return [(value, None) for value in values]
        except (self._engine.dialect.loaded_dbapi.OperationalError, sqlalchemy.exc.OperationalError):
            self._disconnect()
            if retry:
                return self._run(works, writes, retry=False)
            return [(None, Unavailable(UNREACHABLE)) for _ in works]
        except Exception as error:
            if len(works) == 1:
                return [(None, error)]
            return [self._run([work], writes)[0] for work in works]

    def _commit(self, link: Link, works: list[Work]) -> list[Any]:
        if self._lock:
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            link.cursor.execute("BEGIN IMMEDIATE" if self._lock else "BEGIN")
            values = [work(link) for work in works]
            link.cursor.execute("COMMIT")
            return values
        except Exception:
            link.connection.rollback()
            raise
        finally:
            if self._lock:
                fcntl.flock(self._lock, fcntl.LOCK_UN)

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
