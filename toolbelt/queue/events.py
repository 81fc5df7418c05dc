"""An execution's live output and progress, on their way from its worker to whoever streams them."""

import asyncio
import json
from typing import Any, NamedTuple

import redis

from toolbelt.installation import Installation
from toolbelt.queue.connection import TIMEOUT_SECONDS, Redis
from toolbelt.queue.notices import Notices, Topic

KEPT_AFTER_END_SECONDS = 300
READ_COUNT = 32


class Event(NamedTuple):
    kind: str
    """`stdout`, `stderr` or `progress`."""
    data: dict[str, Any]
    """For output: `text`, and the `offset` of its first character in its stream."""


class EventStreams:
    def __init__(self, installation: Installation) -> None:
        self._redis = installation.part(Redis)
        self._notices = installation.part(Notices)

    def append(self, execution_id: str, events: list[Event], seconds_to_end: float = 0) -> None:
        key = self._key(execution_id)
        for event in events:
            self._redis.send("XADD", key, "*", event.kind, json.dumps(event.data))
        self._redis.send("EXPIRE", key, round(seconds_to_end + KEPT_AFTER_END_SECONDS))
        self._notices.publish(Topic.OUTPUT, execution_id)

    async def read(self, execution_id: str, after: str) -> list[tuple[str, Event]]:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                entries: Any = await self._redis.client.xrange(
                    self._key(execution_id), f"({after}", count=READ_COUNT
                )
        except (redis.RedisError, OSError):
            return []
        return [
            (entry_id.decode(), Event(kind.decode(), json.loads(data)))
            for entry_id, fields in entries
            for kind, data in fields.items()
        ]

    def _key(self, execution_id: str) -> str:
        return f"{self._redis.prefix}events:{execution_id}"
