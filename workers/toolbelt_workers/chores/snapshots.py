"""Removes the saves that a killed worker left unfinished, or had yet to remove."""

from toolbelt.installation import Installation
from toolbelt.saves import Saves

EVERY_SECONDS = 3600


async def run(installation: Installation) -> None:
    await installation.part(Saves).remove_unused()
    await installation.part(Saves).remove_orphans()
