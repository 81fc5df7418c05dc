"""The workers and their queues."""

import asyncio
from contextlib import AbstractAsyncContextManager
from datetime import datetime

import redis
from fastapi import APIRouter, FastAPI
from pydantic import BaseModel, ConfigDict

from toolbelt.errors import Unavailable
from toolbelt.installation import Installation
from toolbelt.queue.queues import SHARED_QUEUES, Queues, own_queue
from toolbelt.queue.sweeper import Sweeper
from toolbelt.store import workers
from toolbelt_api.auth import Admin
from toolbelt_api.state import Installed

REDIS_SECONDS = 2

router = APIRouter(prefix="/admin/workers", tags=["Workers"])


class Worker(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    state: workers.State
    queues: list[str]
    host: str | None
    """Shown only to the operator key, like `pid`."""
    pid: int | None
    engine_id: str | None
    started_at: datetime
    heartbeat_at: datetime
    running: int
    queued: int
    """Calls waiting for this worker, because it holds their workspaces."""
    workspaces: int
    max_workspaces: int
    pool: int
    """Sandboxes started ahead for new workspaces."""


class Workers(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    data: list[Worker]
    queues: dict[str, int]
    """Calls waiting in each queue that workers share."""


def lifespan(app: FastAPI) -> AbstractAsyncContextManager[None]:
    installation: Installation = app.state.installation
    return installation.part(Sweeper).running()


@router.get("")
async def list_workers(caller: Admin, installation: Installed) -> Workers:
    """The counts are of the whole installation, as of each worker's last heartbeat."""
    rows = await installation.database.read(workers.alive)
    depths = await queue_depths(installation.part(Queues), [row.id for row in rows])
    hidden = {} if caller.is_operator else {"host": None, "pid": None}
    data = [
        row.model_dump()
        | {"queues": [name for name in row.queues.split(",") if name], "queued": depths[own_queue(row.id)]}
        | hidden
        for row in rows
    ]
    return Workers.model_validate({"data": data, "queues": {name: depths[name] for name in SHARED_QUEUES}})


async def queue_depths(queues: Queues, worker_ids: list[str]) -> dict[str, int]:
    try:
        async with asyncio.timeout(REDIS_SECONDS):
            return await queues.depths(worker_ids)
    except (redis.RedisError, OSError):
        raise Unavailable("Redis is unavailable; try again shortly") from None
