"""Removes cached searches and indexed pages that have expired."""

from toolbelt.installation import Installation
from toolbelt.store.web import remove_expired

EVERY_SECONDS = 600
ROWS_PER_TRANSACTION = 100


async def run(installation: Installation) -> None:
    while await installation.database.run(remove_expired, ROWS_PER_TRANSACTION):
        pass
