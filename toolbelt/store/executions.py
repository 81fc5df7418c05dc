"""The record of a call. `toolbelt.store.lifecycle` moves it from state to state."""

import json
import os
import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, Index, Integer, text
from sqlmodel import Field, Session, SQLModel, col, select

from toolbelt.identity import Owner
from toolbelt.store.prepared import Connection, Prepared


class Status(StrEnum):
    PENDING_APPROVAL = "pending_approval"
    """Held until an approver decides."""
    QUEUED = "queued"
    """Accepted, and not started."""
    RUNNING = "running"
    """Claimed by one worker, or answered by the API."""
    SUCCEEDED = "succeeded"
    """The tool ran, whatever its exit code or HTTP status."""
    FAILED = "failed"
    """See `error_code`."""
    CANCELLED = "cancelled"
    DENIED = "denied"
    """By policy or by an approver."""
    EXPIRED = "expired"
    """Nobody decided in time."""


def new_id() -> str:
    """Ids rise with time, so the index on them grows at one end."""
    return f"exec_{time.time_ns() // 1_000_000:011x}{os.urandom(8).hex()}"


class Execution(SQLModel):
    """JSON is kept as text, so that a result goes from the row to the reply without being parsed."""

    id: str = Field(unique=True)
    seq: int | None = Field(
        default=None, primary_key=True, sa_type=BigInteger().with_variant(Integer, "sqlite")
    )
    """The order of acceptance."""
    organization_id: str
    user_id: str
    workspace_id: str
    workspace_key: str
    key_id: str
    project_id: str | None = None
    agent_id: str | None = None
    label: str | None = None
    tool: str
    address: str
    arguments: str
    context: str | None = None
    """The `tool_context`, encrypted. Erased when the execution ends."""
    idempotency_key: str | None = None
    """A digest of the organisation, user, route and key."""
    request_digest: str | None = None
    revision: int = 0
    """The organisation's, when the call was judged."""
    rule: str | None = None
    approval_id: str | None = None

    status: str
    place: str
    lane: str = ""
    repeatable: bool = False
    detached: bool = False
    """Submitted to be polled or streamed, rather than awaited in the request."""
    backlog: int = 0
    """For a conversion, how many of its organisation's were ahead of it."""
    timeout_seconds: float
    created_at: float
    start_by: float
    started_at: float | None = None
    finished_at: float | None = None
    worker_id: str | None = None
    attempts: int = 0
    cancel_requested: bool = False
    staged: str | None = None

    error_code: str | None = None
    error: str | None = None
    details: str | None = None
    notice: str | None = None
    result: str | None = None

    @property
    def owner(self) -> Owner:
        return Owner(self.organization_id, self.user_id, self.workspace_id)

    @property
    def ended(self) -> bool:
        return self.finished_at is not None

    @property
    def success(self) -> bool:
        return self.status == Status.SUCCEEDED

    @property
    def output(self) -> Any:
        return json.loads(self.result) if self.result else None

    @property
    def execution_time_ms(self) -> int:
        if self.started_at is None or self.finished_at is None:
            return 0
        return max(0, round((self.finished_at - self.started_at) * 1000))


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


class ExecutionRow(Execution, table=True):
    __tablename__ = "executions"
    __table_args__ = (
        Index("executions_by_organization", "organization_id", "seq"),
        Index("executions_by_user", "organization_id", "user_id", "seq"),
        _partial("executions_live", "organization_id", "status", "lane", "seq", where="finished_at IS NULL"),
        _partial("executions_by_key", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True),
    )


class SharedKeyRow(SQLModel, table=True):
    """The idempotency key of a request that joined an identical one waiting for approval."""

    __tablename__ = "shared_idempotency_keys"

    key: str = Field(primary_key=True)
    execution_id: str = Field(foreign_key="executions.id", ondelete="CASCADE", index=True)


FIELDS = tuple(Execution.model_fields)
COLUMNS = ", ".join(FIELDS)
_GET = Prepared(f"SELECT {COLUMNS} FROM executions WHERE id = :id")
_BY_KEY = Prepared(f"""
    SELECT {COLUMNS} FROM executions WHERE idempotency_key = :key UNION ALL
    SELECT {COLUMNS} FROM executions
    WHERE id = (SELECT execution_id FROM shared_idempotency_keys WHERE key = :key)""")


def first(rows: Sequence[tuple[Any, ...]]) -> Execution | None:
    """The execution in the first of some rows of `COLUMNS`."""
    return Execution(**dict(zip(FIELDS, rows[0], strict=True))) if rows else None


def get(connection: Connection, execution_id: str) -> Execution | None:
    return first(_GET(connection, id=execution_id))


def by_idempotency_key(connection: Connection, key: str) -> Execution | None:
    return first(_BY_KEY(connection, key=key))


def page(session: Session, before: int | None, limit: int, /, **equal: str | None) -> list[Execution]:
    """Newest first, without results. `equal` filters on each column whose value is given."""
    fields = [field for field in FIELDS if field != "result"]
    query = select(*(getattr(ExecutionRow, field) for field in fields))
    query = query.filter_by(**{column: value for column, value in equal.items() if value is not None})
    if before is not None:
        query = query.where(col(ExecutionRow.seq) < before)
    rows = session.exec(query.order_by(col(ExecutionRow.seq).desc()).limit(limit))
    return [Execution(**dict(zip(fields, row, strict=True))) for row in rows]
