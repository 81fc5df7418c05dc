"""Lets a caller end the slow parts of a task without cancelling the commits between them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Patience:
    exhausted: bool = False
    deadline: asyncio.Timeout | None = None

    def exhaust(self) -> None:
        self.exhausted = True
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(0)


PATIENCE: ContextVar[Patience | None] = ContextVar("patience", default=None)


@asynccontextmanager
async def limited(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but it also expires once the task's `PATIENCE` is exhausted."""
    patience = PATIENCE.get() or Patience()
    try:
        async with asyncio.timeout(0 if patience.exhausted else seconds) as patience.deadline:
            yield
    finally:
        patience.deadline = None
