"""Approval webhooks that are still to be delivered."""

import time

from sqlmodel import Field, Session, SQLModel, col, delete, select, update


class DeliveryRow(SQLModel, table=True):
    __tablename__ = "webhook_deliveries"

    approval_id: str = Field(primary_key=True, foreign_key="approvals.id", ondelete="CASCADE")
    source: str = Field(primary_key=True)
    """Whose policy names the webhook: `organization` or `operator`."""
    organization_id: str
    attempts: int = 0
    due_at: float = Field(index=True)


def schedule(session: Session, organization_id: str, approval_id: str, sources: list[str]) -> None:
    session.add_all(
        DeliveryRow(
            approval_id=approval_id, source=source, organization_id=organization_id, due_at=time.time()
        )
        for source in sources
    )


def due(session: Session, limit: int) -> list[DeliveryRow]:
    query = select(DeliveryRow).where(DeliveryRow.due_at <= time.time())
    return list(session.exec(query.order_by(col(DeliveryRow.attempts), col(DeliveryRow.due_at)).limit(limit)))


def claim(session: Session, delivery: DeliveryRow, for_seconds: float) -> bool:
    """Count an attempt, unless another worker just has. It falls due again if this worker dies."""
    mine = update(DeliveryRow).filter_by(**_key(delivery), attempts=delivery.attempts)
    return bool(
        session.exec(mine.values(attempts=delivery.attempts + 1, due_at=time.time() + for_seconds)).rowcount
    )


def retry(session: Session, delivery: DeliveryRow, after_seconds: float) -> None:
    session.exec(update(DeliveryRow).filter_by(**_key(delivery)).values(due_at=time.time() + after_seconds))


def finish(session: Session, delivery: DeliveryRow) -> None:
    session.exec(delete(DeliveryRow).filter_by(**_key(delivery)))


def _key(delivery: DeliveryRow) -> dict[str, str]:
    return {"approval_id": delivery.approval_id, "source": delivery.source}
