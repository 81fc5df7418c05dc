"""Which queue a call waits in, and putting it there."""

from collections.abc import Iterable

import dramatiq

from toolbelt.installation import Installation
from toolbelt.queue.connection import Redis
from toolbelt.store.lifecycle import Routed
from toolbelt.tools.definition import Place

ACTOR = "execute"
CONVERT_BACKLOG = "convert.backlog"
"""Has capacity of its own, so an organisation's first conversion never waits for another's hundredth."""
SHARED_QUEUES = (Place.SANDBOX.value, Place.NETWORK.value, Place.CONVERT.value, CONVERT_BACKLOG)
BACKLOG_STEP_SECONDS = 600
"""Each conversion that an organisation has ahead makes its next one due this much later."""


def own_queue(worker_id: str) -> str:
    return f"worker.{worker_id}"


def queue_name(routed: Routed) -> str:
    execution = routed.execution
    if routed.holder:
        return own_queue(routed.holder)
    if execution.place == Place.CONVERT and execution.backlog:
        return CONVERT_BACKLOG
    return Place.NETWORK.value if execution.place == Place.API else execution.place


class Queues:
    def __init__(self, installation: Installation) -> None:
        self._redis = installation.part(Redis)

    def key(self, name: str) -> str:
        return f"{self._redis.prefix}queue:{name}"

    def enqueue(self, routed: Routed) -> None:
        """The message is the same each time, so enqueueing again neither duplicates nor moves it."""
        execution, name = routed.execution, queue_name(routed)
        arguments = (execution.id, execution.place, execution.workspace_key)
        message = dramatiq.Message[None](name, ACTOR, arguments, {}, {}, execution.id, 0)
        due = execution.created_at + execution.backlog * BACKLOG_STEP_SECONDS
        self._redis.send("ZADD", self.key(name), "NX", due, message.encode())

    def drop(self, worker_id: str) -> None:
        self._redis.send("DEL", self.key(own_queue(worker_id)))

    async def depths(self, worker_ids: Iterable[str] = ()) -> dict[str, int]:
        names = [*SHARED_QUEUES, *map(own_queue, worker_ids)]
        async with self._redis.client.pipeline(transaction=False) as pipeline:
            for name in names:
                pipeline.zcard(self.key(name))
            return dict(zip(names, await pipeline.execute(), strict=True))
