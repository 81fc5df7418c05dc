"""Redis holds nothing that SQL cannot replace. Its keys, all under `toolbelt:<installation id>:`:

queue:<name>   sorted set of Dramatiq messages, scored by when each is due
events:<id>    stream of one execution's live output and progress; expires
turn:<name>    held by the process that is sweeping; expires
<topic>        channel whose messages are execution ids
"""

import asyncio
from contextlib import suppress
from typing import Any

import hiredis
import redis
import redis.asyncio
import structlog

from toolbelt.installation import Installation

RETRY_SECONDS = 0.25
TIMEOUT_SECONDS = 5

Command = Any
"""A tuple of a command's words."""

log = structlog.get_logger()


class Redis:
    def __init__(self, installation: Installation) -> None:
        settings = installation.settings
        self.url = settings.redis_url or f"unix://{settings.private_redis_socket}"
        self.prefix = f"toolbelt:{installation.id}:"
        # With a socket timeout redis-py uses `wait_for`, which in Python 3.11 can swallow a cancel.
        self._pool: Any = redis.asyncio.BlockingConnectionPool.from_url(
            self.url, protocol=2, socket_timeout=None, max_connections=16
        )
        self.client = redis.asyncio.Redis.from_pool(self._pool)
        """Its commands never time out, so wrap them in `asyncio.timeout`."""
        self._outbox: list[Command] = []
        self._sending: asyncio.Task[None] | None = None
        self._sender = self.connection()
        self._failing = False

    def connection(self) -> Any:
        """A connection outside the pool."""
        return self._pool.make_connection()

    def send(self, *command: str | bytes | float) -> None:
        """Send in order, without waiting. Sweeps and polls make up for what an outage loses."""
        self._outbox.append(command)
        self._sending = self._sending or asyncio.create_task(self._drain())

    async def flushed(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)

    async def aclose(self) -> None:
        await self.flushed()
        await self._sender.disconnect()
        await self.client.aclose()

    async def _drain(self) -> None:
        try:
            while self._outbox:
                commands, self._outbox = self._outbox, []
                # A connection that broke while idle shows it only when it is next used.
                if not await self._deliver(commands):
                    await self._deliver(commands)
        finally:
            self._sending = None

    async def _deliver(self, commands: list[Command]) -> bool:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._sender.send_packed_command(b"".join(map(hiredis.pack_command, commands)))
                for _ in commands:
                    await self._sender.read_response()
        except (redis.RedisError, OSError) as error:
            if not self._failing:
                log.warning("redis_unavailable", error=str(error))
            self._failing = True
            with suppress(redis.RedisError, OSError):
                await self._sender.disconnect(nowait=True)
        else:
            self._failing = False
        return not self._failing
