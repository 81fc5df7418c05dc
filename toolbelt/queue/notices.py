"""One subscriber per process wakes everything that waits on an execution."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum

import redis

from toolbelt.installation import Installation
from toolbelt.queue.connection import RETRY_SECONDS, Redis

POLL_SECONDS = 3
"""How long a lost notice can delay a waiter."""


class Topic(StrEnum):
    CHANGED = "changed"
    """The execution's status changed."""
    OUTPUT = "output"
    """Its event stream grew."""
    CANCEL = "cancel"
    """Its worker should stop it."""


class Watch:
    """Remembers a notice that arrives while its owner is busy reading the row."""

    def __init__(self) -> None:
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def wait(self, seconds: float = POLL_SECONDS) -> None:
        timer = asyncio.get_running_loop().call_later(min(seconds, POLL_SECONDS), self.wake)
        try:
            await self._woken.wait()
            self._woken.clear()
        finally:
            timer.cancel()


class Notices:
    def __init__(self, installation: Installation) -> None:
        self._redis = installation.part(Redis)
        self._watches: dict[tuple[str, str], list[Watch]] = {}
        self._listening: asyncio.Task[None] | None = None

    def publish(self, topic: Topic, execution_id: str) -> None:
        self._redis.send("PUBLISH", self._redis.prefix + topic, execution_id)

    def listen(self, *topics: Topic, on_notice: Callable[[str], None] | None = None) -> None:
        """Replace the process's subscription. Notices go to `on_notice`, or else to the watches."""
        if self._listening:
            self._listening.cancel()
        self._listening = asyncio.create_task(self._subscribe(topics, on_notice))

    @contextmanager
    def watch(self, execution_id: str, *topics: Topic) -> Iterator[Watch]:
        watch, keys = Watch(), [(self._redis.prefix + topic, execution_id) for topic in topics]
        for key in keys:
            self._watches.setdefault(key, []).append(watch)
        try:
            yield watch
        finally:
            for key in keys:
                self._watches[key].remove(watch)
                if not self._watches[key]:
                    del self._watches[key]

    async def aclose(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    async def _subscribe(self, topics: tuple[Topic, ...], on_notice: Callable[[str], None] | None) -> None:
        while True:
            connection = self._redis.connection()
            try:
                with suppress(redis.RedisError, OSError):
                    await connection.send_command("SUBSCRIBE", *(self._redis.prefix + t for t in topics))
                    while True:
                        kind, channel, payload = await connection.read_response()
                        if kind != b"message":
                            self._wake_all()
                        elif on_notice:
                            on_notice(payload.decode())
                        else:
                            for watch in self._watches.get((channel.decode(), payload.decode()), ()):
                                watch.wake()
            finally:
                await connection.disconnect(nowait=True)
            await asyncio.sleep(RETRY_SECONDS)

    def _wake_all(self) -> None:
        """Notices may have been missed while there was no subscription."""
        for watches in self._watches.values():
            for watch in watches:
                watch.wake()
