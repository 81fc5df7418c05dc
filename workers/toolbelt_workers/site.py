"""What the workspaces on one worker share."""

import asyncio
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sqlmodel import Session

from toolbelt.errors import Unavailable
from toolbelt.files.stored import StorageSettings
from toolbelt.installation import Installation
from toolbelt.queue.connection import RETRY_SECONDS
from toolbelt.saves import Saves
from toolbelt_workers.pool import Pool
from toolbelt_workers.settings import WorkerSettings

P = ParamSpec("P")
T = TypeVar("T")

SAVES_AT_ONCE = 8


class Site:
    def __init__(self, installation: Installation, worker_id: str, engine_id: str) -> None:
        self.installation = installation
        self.worker_id = worker_id
        self.engine_id = engine_id
        self.settings = WorkerSettings()
        self.cap_bytes = StorageSettings().max_stored_mb << 20
        self.database = installation.database
        self.containers = installation.containers
        self.saves = installation.part(Saves)
        self.saving = asyncio.Semaphore(SAVES_AT_ONCE)
        self.pool = Pool(self.containers, self.settings.pool_size)

    async def commit(self, change: Callable[Concatenate[Session, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Wait out an outage of the database: a change that failed may have been made all the same."""
        while True:
            try:
                return await self.database.run(change, *args, **kw)
            except Unavailable:
                await asyncio.sleep(RETRY_SECONDS)
