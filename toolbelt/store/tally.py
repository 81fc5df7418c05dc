"""Finds the executions that have ended since the last look, without an index on when they ended."""

import time
from typing import NamedTuple

from sqlmodel import Session, col, func, select

from toolbelt.store.executions import ExecutionRow

SETTLE_SECONDS = 1
"""On PostgreSQL a row may be committed after one with a higher `seq`, so the newest must wait."""
CHUNK = 5000


class Ended(NamedTuple):
    tool: str
    place: str
    error_code: str | None
    approval_id: str | None
    created_at: float
    started_at: float | None
    finished_at: float


class Tally:
    def __init__(self) -> None:
        self._seen: int | None = None
        self._live: set[int] = set()

    def advance(self, session: Session) -> list[Ended]:
        """The first look only marks where to count from."""
        seq, finished_at = col(ExecutionRow.seq), col(ExecutionRow.finished_at)
        settled = select(seq).where(ExecutionRow.created_at < time.time() - SETTLE_SECONDS)
        newest = session.exec(settled.order_by(seq.desc()).limit(1)).first() or 0
        seen = newest if self._seen is None else self._seen
        newest = max(newest, seen)
        live = {number for number in session.exec(select(seq).where(finished_at.is_(None))) if number}
        closed = sorted(self._live - live)
        wanted = [seq.between(seen + 1, newest)]
        wanted += [seq.in_(closed[at : at + CHUNK]) for at in range(0, len(closed), CHUNK)]
        query = select(seq, *(getattr(ExecutionRow, name) for name in Ended._fields))
        rows = [row for condition in wanted for row in session.exec(query.where(condition))]
        self._seen, self._live = newest, {number for number in live if number <= newest}
        return [Ended(*row[1:]) for row in rows if row[0] not in live and row[-1] is not None]


def live_counts(session: Session) -> list[tuple[str, str, int]]:
    """Status, place and count."""
    status, place = col(ExecutionRow.status), col(ExecutionRow.place)
    query = select(status, place, func.count()).where(col(ExecutionRow.finished_at).is_(None))
    return list(session.exec(query.group_by(status, place)))
