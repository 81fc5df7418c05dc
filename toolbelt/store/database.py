"""The connection to SQLite or PostgreSQL, and the two ways to run a store function on it."""

import asyncio
import fcntl
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, SQLModel

from toolbelt.errors import Unavailable
from toolbelt.settings import Settings
from toolbelt.store.batch import UNREACHABLE, Batcher, Link, PostgresqlBatcher, SqliteBatcher

P = ParamSpec("P")
T = TypeVar("T")


class Database:
    """`run` and `read` give a function an ORM session on a thread.

    `step` and `peek` are for the path that every call takes: they give it a bare connection for
    `Prepared` statements, and calls that arrive together share one durable commit.
    """

    def __init__(self, settings: Settings) -> None:
        url = sqlalchemy.make_url(settings.database_url or "sqlite://")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            path = Path(url.database or settings.data_dir / "toolbelt.db")
            self._lock_path = path.with_name(path.name + ".lock")
            self.engine = _sqlite_engine(url.set(database=str(path)))
            self._batcher: Batcher = SqliteBatcher(self.engine, self._lock_path)
        else:
            self.engine = _postgresql_engine(url)
            self._batcher = PostgresqlBatcher(self.engine)

    async def run(self, function: Callable[Concatenate[Session, P], T], *args: P.args, **kw: P.kwargs) -> T:
        return await asyncio.to_thread(self._call, True, lambda session: function(session, *args, **kw))

    async def read(self, function: Callable[Concatenate[Session, P], T], *args: P.args, **kw: P.kwargs) -> T:
        return await asyncio.to_thread(self._call, False, lambda session: function(session, *args, **kw))

    async def step(self, function: Callable[Concatenate[Link, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """The function may be run twice, if its batch fails, so it must do nothing but SQL."""
        return await self._batcher.write(lambda link: function(link, *args, **kw))

    async def peek(self, function: Callable[Concatenate[Link, P], T], *args: P.args, **kw: P.kwargs) -> T:
        return await self._batcher.read(lambda link: function(link, *args, **kw))

    @contextmanager
    def transaction(self, *, write: bool = True, long: bool = False) -> Iterator[Session]:
        """A `long` one may pause between statements, and if it only reads it sees a single moment."""
        try:
            with (
                Session(self.engine, expire_on_commit=False) as session,
                self._turn_to_write() if write and self.is_sqlite else nullcontext(),
                session.begin(),
            ):
                if self.is_sqlite:
                    session.connection().exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif long:
                    execute = session.connection().exec_driver_sql
                    if not write:
                        execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                    execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield session
        except sqlalchemy.exc.OperationalError as error:
            raise Unavailable(UNREACHABLE) from error.orig

    def close(self) -> None:
        self._batcher.close()
        self.engine.dispose()

    def _call(self, write: bool, function: Callable[[Session], T]) -> T:
        with self.transaction(write=write) as session:
            return function(session)

    def _turn_to_write(self) -> AbstractContextManager[Any]:
        """SQLite's own lock is polled with sleeps of up to 100 ms; the kernel hands this one on at once."""
        file = self._lock_path.open("ab")
        fcntl.flock(file, fcntl.LOCK_EX)
        return file


def upsert(session: Session, table: type[SQLModel]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return (sqlite if session.get_bind().dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def _sqlite_engine(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    options = {"isolation_level": None, "timeout": 30}
    engine = sqlalchemy.create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)

    @sqlalchemy.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=FAST"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    # A server that vanishes resets nothing, and the kernel would wait for it for up to two hours.
    patience = {
        "connect_timeout": 5,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": 15_000,
    }
    # A process that freezes inside a transaction must not keep its row locks past its lease.
    server_options = ["-c idle_in_transaction_session_timeout=4000", *url.normalized_query.get("options", ())]
    options = {name: value for name, value in patience.items() if name not in url.query}
    return sqlalchemy.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=options | {"options": " ".join(server_options)},
        pool_pre_ping=True,
        hide_parameters=True,
    )
