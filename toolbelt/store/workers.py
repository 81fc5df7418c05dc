"""The workers that are alive. A worker whose row is gone can claim nothing."""

from sqlmodel import Field, SQLModel


class WorkerRow(SQLModel, table=True):
    __tablename__ = "workers"

    id: str = Field(primary_key=True)
    heartbeat_at: float
