"""Sends the approval webhooks that are due."""

from toolbelt.installation import Installation
from toolbelt.policy.webhook import deliver_due

EVERY_SECONDS = 1


async def run(installation: Installation) -> None:
    await deliver_due(installation)
