"""Probes for a load balancer or an orchestrator. They need no key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from toolbelt.errors import Unavailable
from toolbelt.queue.queues import Queues
from toolbelt.store import workers
from toolbelt_api.routes.workers import queue_depths
from toolbelt_api.state import Installed

root_router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@root_router.get("/healthz")
async def healthz() -> Health:
    """This API process is serving."""
    return Health()


@root_router.get("/readyz", responses={503: {"description": "Says which part is missing"}})
async def readyz(installation: Installed) -> Health:
    """The database and Redis answer, and a worker can run a sandbox call."""
    alive = await installation.database.read(workers.alive)
    await queue_depths(installation.part(Queues), [])
    if not any(worker.engine_id and worker.state == workers.State.READY for worker in alive):
        raise Unavailable("No worker is ready to run sandbox calls")
    return Health()
