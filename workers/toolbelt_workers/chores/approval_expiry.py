"""Ends the calls that nobody approved in time."""

from toolbelt.installation import Installation
from toolbelt.queue.notices import Notices, Topic
from toolbelt.store import approvals

EVERY_SECONDS = 2


async def run(installation: Installation) -> None:
    for execution_id in await installation.database.read(approvals.overdue):
        if await installation.database.run(approvals.expire, execution_id):
            installation.part(Notices).publish(Topic.CHANGED, execution_id)
