"""Removing the executions that are past their time."""

from sqlmodel import Session

from toolbelt.store.prepared import Prepared

# Rows finish in nearly the order of `seq`, so the oldest are found with no index on the time.
_REMOVE = Prepared("""
    DELETE FROM executions WHERE seq IN (
        SELECT seq FROM (
            SELECT seq, finished_at FROM executions WHERE finished_at IS NOT NULL ORDER BY seq LIMIT :limit
        ) AS oldest WHERE finished_at < :before)
    RETURNING seq""")


def remove_finished(session: Session, before: float, limit: int) -> int:
    return len(_REMOVE(session, before=before, limit=limit))
