"""Queue depth and latency over time, for the console's charts."""

import time
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, FastAPI
from pydantic import BaseModel, ConfigDict

from toolbelt.installation import Installation
from toolbelt.periodic import every, in_background
from toolbelt.store import activity
from toolbelt_api.auth import Admin
from toolbelt_api.state import Installed

SAMPLE_SECONDS = 2

Window = Literal["15m", "1h", "6h", "24h"]
_MINUTES: dict[Window, int] = {"15m": 15, "1h": 60, "6h": 360, "24h": 1440}

router = APIRouter(prefix="/admin/activity", tags=["Workers"])


class Step(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    at: datetime
    queue_depth: int
    """The most calls that were seen queued at once."""
    latency_median_ms: float | None
    """From acceptance to result, of the calls accepted in this step that ran without an approval."""
    latency_p95_ms: float | None


class Activity(BaseModel):
    step_seconds: int
    data: list[Step]


def lifespan(app: FastAPI) -> AbstractAsyncContextManager[None]:
    """The API samples, because queues are deepest when no worker is there to do it."""
    installation: Installation = app.state.installation

    async def sample_queues() -> None:
        if depths := await installation.database.read(activity.queue_depths):
            await installation.database.step(activity.record, depths, time.time())

    return in_background(every(SAMPLE_SECONDS, sample_queues))


@router.get("")
async def read_activity(caller: Admin, installation: Installed, window: Window = "15m") -> Activity:
    """The caller's organisation, in 60 steps, oldest first. A busy step's latency is from a sample."""
    step_seconds = _MINUTES[window] * 60 // activity.STEPS
    steps = await installation.database.read(
        activity.series, caller.organization_id, step_seconds, time.time()
    )
    return Activity(step_seconds=step_seconds, data=[Step(**step._asdict()) for step in steps])
