"""Removes finished executions, with their approvals, after `TOOLBELT_RETENTION_DAYS`."""

import asyncio
import time

from toolbelt.files.stored import StorageSettings
from toolbelt.installation import Installation
from toolbelt.store.retention import remove_finished

EVERY_SECONDS = 600
ROWS_PER_TRANSACTION = 200
PAUSE_SECONDS = 0.02
"""Leaves SQLite's one writer to the calls."""


async def run(installation: Installation) -> None:
    before = time.time() - StorageSettings().retention_days * 86_400
    while await installation.database.run(remove_finished, before, ROWS_PER_TRANSACTION):
        await asyncio.sleep(PAUSE_SECONDS)
