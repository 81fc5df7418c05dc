"""The workers that are alive. A worker whose row is gone can claim nothing.

Heartbeats are stamped and judged by the database's clock, so the hosts' clocks need not agree.
"""

import time
from enum import StrEnum

from sqlmodel import Field, Session, SQLModel, col, select

from toolbelt.store.batch import Link
from toolbelt.store.prepared import Connection, Prepared

HEARTBEAT_SECONDS = 1
LEASE_SECONDS = 5
"""A worker that is silent for this long is dead."""


class State(StrEnum):
    STARTING = "starting"
    """Has yet to start its first sandbox."""
    READY = "ready"
    DRAINING = "draining"
    """Finishes what it runs, and takes nothing more."""


class WorkerRow(SQLModel, table=True):
    __tablename__ = "workers"

    id: str = Field(primary_key=True)
    heartbeat_at: float
    started_at: float = 0
    host: str = ""
    pid: int = 0
    queues: str = ""
    """With commas between."""
    engine_id: str | None = None
    """Set if the worker serves workspaces."""
    max_workspaces: int = 0
    state: str = State.STARTING.value
    running: int = 0
    workspaces: int = 0
    pool: int = 0

    @property
    def has_room(self) -> bool:
        return self.state == State.READY and self.workspaces < self.max_workspaces


_POSTGRESQL_NOW = Prepared("SELECT extract(epoch FROM clock_timestamp())")
_BEAT = Prepared(
    "UPDATE workers SET heartbeat_at = :now, state = :state, running = :running, workspaces = :workspaces,"
    " pool = :pool WHERE id = :id RETURNING id"
)
_HEARTBEATS = Prepared("SELECT id, heartbeat_at FROM workers")


def now(connection: Connection) -> float:
    dialect = connection.dialect if isinstance(connection, Link) else connection.get_bind().dialect
    return time.time() if dialect.name == "sqlite" else float(_POSTGRESQL_NOW(connection)[0][0])


def join(session: Session, worker: WorkerRow) -> None:
    worker.started_at = worker.heartbeat_at = now(session)
    session.merge(worker)


def beat(connection: Connection, /, worker_id: str, state: State, **counts: int) -> bool:
    """Returns false if the worker has been buried."""
    return bool(_BEAT(connection, id=worker_id, now=now(connection), state=state.value, **counts))


def lock(session: Session, worker_id: str) -> bool:
    """Keep a worker from being buried until this transaction ends. Returns false if it is too late."""
    query = select(WorkerRow.id).filter_by(id=worker_id)
    return bool(session.exec(query.with_for_update(read=True, key_share=True, skip_locked=True)).first())


def heartbeats(connection: Connection) -> tuple[float, dict[str, float]]:
    """The database's time, and each worker's last heartbeat."""
    return now(connection), dict(_HEARTBEATS(connection))


def alive(session: Session) -> list[WorkerRow]:
    recent = col(WorkerRow.heartbeat_at) > now(session) - LEASE_SECONDS
    return list(session.exec(select(WorkerRow).where(recent).order_by(col(WorkerRow.started_at))))
