"""An organisation's queue depth and latency over time, at a cost that does not grow with its executions.

Depth is sampled as time passes. Latency is read from a bounded sample of each step's executions.
"""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

from sqlmodel import Field, Session, SQLModel

from toolbelt.store.prepared import Connection, Prepared

STEPS = 60
SAMPLED_CALLS = 200
"""Per step."""
SLOT_SECONDS = 15
KEPT_SECONDS = 24 * 3600


class QueueDepthRow(SQLModel, table=True):
    """The deepest that a queue was seen in a slot of time. An empty queue has no row."""

    __tablename__ = "queue_depths"

    organization_id: str = Field(primary_key=True)
    slot: int = Field(primary_key=True, index=True)
    depth: int


class Step(NamedTuple):
    at: float
    queue_depth: int
    latency_median_ms: float | None
    latency_p95_ms: float | None


_QUEUED = Prepared(
    "SELECT organization_id, count(*) FROM executions WHERE finished_at IS NULL AND status = 'queued'"
    " GROUP BY organization_id"
)
_RECORD = Prepared(
    "INSERT INTO queue_depths (organization_id, slot, depth) VALUES (:organization_id, :slot, :depth)"
    " ON CONFLICT (organization_id, slot) DO UPDATE SET depth = excluded.depth"
    " WHERE excluded.depth > queue_depths.depth"
)
_FORGET = Prepared("DELETE FROM queue_depths WHERE slot < :slot")
_DEPTHS = Prepared(
    "SELECT (slot - :first) / :slots, max(depth) FROM queue_depths"
    " WHERE organization_id = :organization_id AND slot >= :first GROUP BY 1"
)
_FIRST_FROM = Prepared(
    "SELECT coalesce((SELECT seq FROM executions WHERE id >= :id ORDER BY id LIMIT 1),"
    " (SELECT max(seq) + 1 FROM executions), 0)"
)
_OURS = "FROM executions WHERE organization_id = :organization_id AND seq < :end"
_LATENCY = "CASE WHEN approval_id IS NULL AND started_at IS NOT NULL THEN finished_at - created_at END"
_EVERY = Prepared(f"SELECT created_at, {_LATENCY} {_OURS} AND seq >= :first ORDER BY seq LIMIT :limit")
_EVENLY_SPREAD = Prepared(f"""
    WITH RECURSIVE probes (probe) AS (
        SELECT CAST(:first AS BIGINT)
        UNION ALL SELECT probe + :stride FROM probes WHERE probe + :stride < :end)
    SELECT created_at, {_LATENCY} FROM executions
    WHERE seq IN (SELECT (SELECT seq {_OURS} AND seq >= probe ORDER BY seq LIMIT 1) FROM probes)""")


def queue_depths(connection: Connection) -> dict[str, int]:
    return dict(_QUEUED(connection))


def record(connection: Connection, depths: dict[str, int], now: float) -> None:
    for organization_id, depth in sorted(depths.items()):
        _RECORD(connection, organization_id=organization_id, slot=_slot(now), depth=depth)
    _FORGET(connection, slot=_slot(now - KEPT_SECONDS))


def series(session: Session, organization_id: str, step_seconds: int, now: float) -> list[Step]:
    """Oldest first, ending with the step that holds `now`. A step is a whole number of slots."""
    start = (now // step_seconds + 1 - STEPS) * step_seconds
    times = [start + number * step_seconds for number in range(STEPS + 1)]
    slots = {"first": _slot(start), "slots": step_seconds // SLOT_SECONDS}
    depths = dict(_DEPTHS(session, organization_id=organization_id, **slots))
    edges = [_FIRST_FROM(session, id=_first_id(at))[0][0] for at in times]
    # Calls that arrive together are stored in any order, so one can fall just past its step's edge.
    latencies = defaultdict(list)
    for first, end in pairwise(sorted(set(edges))):
        for created_at, seconds in _sample(session, organization_id, first, end):
            if seconds is not None:
                latencies[(created_at - start) // step_seconds].append(max(seconds, 0))
    return [
        Step(at, depths.get(number, 0), *(_percentile_ms(latencies[number], share) for share in (0.5, 0.95)))
        for number, at in enumerate(times[:-1])
    ]


def _sample(session: Session, organization_id: str, first: int, end: int) -> list[tuple[Any, ...]]:
    span = {"organization_id": organization_id, "first": first, "end": end}
    rows = _EVERY(session, limit=SAMPLED_CALLS + 1, **span)
    if len(rows) <= SAMPLED_CALLS:
        return rows
    return _EVENLY_SPREAD(session, stride=math.ceil((end - first) / SAMPLED_CALLS), **span)


def _percentile_ms(seconds: list[float], share: float) -> float | None:
    return round(sorted(seconds)[math.ceil(share * len(seconds)) - 1] * 1000, 2) if seconds else None


def _slot(at: float) -> int:
    return int(at // SLOT_SECONDS)


def _first_id(at: float) -> str:
    """An execution's id starts with its time, so the index on ids serves as an index on time."""
    return f"exec_{int(at * 1000):011x}"
