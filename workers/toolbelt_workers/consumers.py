"""Dramatiq workers that block in Redis and take only what can start now.

A message is not acknowledged or redelivered here: the claim in SQL says what ran, and the sweeper
enqueues again what did not.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterable
from queue import PriorityQueue
from typing import Any

import dramatiq
import redis
from pydantic import Field, PositiveInt

from toolbelt.installation import Installation
from toolbelt.queue.connection import RETRY_SECONDS, TIMEOUT_SECONDS, Redis
from toolbelt.queue.queues import ACTOR, CONVERT_BACKLOG, Queues, own_queue
from toolbelt.settings import Section
from toolbelt.tools.definition import Place
from toolbelt_workers.executor import Executor

BLOCK_SECONDS = 1


class Capacity(Section):
    """Worker capacity."""

    sandbox_calls: PositiveInt = 128
    """Calls in workspaces that one worker runs at once."""
    network_calls: PositiveInt = 128
    """Web, registered and script calls that one worker runs at once."""
    convert_calls: PositiveInt = Field(default_factory=lambda: min(4, max(1, (os.cpu_count() or 2) // 2)))
    """Conversions that one worker runs from backlogs. Half its cores by default, and 4 at most.

    One more than this runs beside them for organisations that have no backlog.
    """


class Slots:
    """Counts the running calls of one kind. Its consumers wait here while there is no room."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._changed = threading.Condition()
        self.closed: set[str] = set()
        """The queues not to take from."""

    def wait(self, queue: str) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._free > 0 and queue not in self.closed, BLOCK_SECONDS)

    def take(self, queue: str) -> bool:
        with self._changed:
            taken = self._free > 0 and queue not in self.closed
            self._free -= taken
            return taken

    def release(self) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify_all()

    def set_closed(self, queue: str, closed: bool) -> None:
        with self._changed:
            (self.closed.add if closed else self.closed.discard)(queue)
            self._changed.notify_all()


class BlockingConsumer(dramatiq.Consumer):
    def __init__(self, url: str, queue: str, key: str, slots: Slots) -> None:
        self._queue, self._key, self._slots = queue, key, slots
        pool = redis.ConnectionPool.from_url(url, protocol=2, socket_timeout=BLOCK_SECONDS + TIMEOUT_SECONDS)
        self._connection: Any = pool.make_connection()

    def __next__(self) -> dramatiq.MessageProxy | None:
        if not self._slots.wait(self._queue):
            return None
        if not (popped := self._command("BZPOPMIN", self._key, BLOCK_SECONDS)):
            return None
        _, message, due = popped
        if self._slots.take(self._queue):
            return dramatiq.MessageProxy(dramatiq.Message.decode(message))
        self._command("ZADD", self._key, "NX", due, message)
        return None

    def ack(self, message: dramatiq.MessageProxy) -> None:
        pass

    nack = ack

    def close(self) -> None:
        self._connection.disconnect()

    def _command(self, *command: Any) -> Any:
        try:
            self._connection.send_command(*command)
            return self._connection.read_response()
        except redis.RedisError:
            self._connection.disconnect()
            time.sleep(RETRY_SECONDS)
            return None


class KindBroker(dramatiq.Broker):
    """The queues that share one capacity. It has no middleware: retries would run commands twice."""

    def __init__(self, consumer: Callable[[str], BlockingConsumer]) -> None:
        super().__init__(middleware=[])
        self._consumer = consumer

    def declare_queue(self, queue_name: str) -> None:
        self.queues[queue_name] = None

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 30000) -> dramatiq.Consumer:
        return self._consumer(queue_name)


class AtOnce(PriorityQueue[Any]):
    """Runs an actor on its consumer's thread. Ours only hands the call on, so it needs no other."""

    def __init__(self, broker: dramatiq.Broker) -> None:
        super().__init__()
        self._broker = broker

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        self._broker.get_actor(item.message.actor_name).fn(*item.message.args)


class Consumers:
    def __init__(
        self, installation: Installation, worker_id: str, places: Iterable[str], executor: Executor
    ) -> None:
        self._url = installation.part(Redis).url
        self._queues = installation.part(Queues)
        self._worker_id = worker_id
        self._executor = executor
        capacity = Capacity()
        self._sandbox_slots = Slots(capacity.sandbox_calls)
        kinds: dict[str, list[tuple[list[str], Slots]]] = {
            Place.SANDBOX: [([own_queue(worker_id), Place.SANDBOX.value], self._sandbox_slots)],
            Place.NETWORK: [([Place.NETWORK.value], Slots(capacity.network_calls))],
            Place.CONVERT: [
                ([Place.CONVERT.value], Slots(capacity.convert_calls + 1)),
                ([CONVERT_BACKLOG], Slots(capacity.convert_calls)),
            ],
        }
        self._kinds = [kind for place in places for kind in kinds[place]]
        self._workers: list[dramatiq.Worker] = []

    def start(self) -> None:
        self._workers = [self._worker(names, slots) for names, slots in self._kinds]
        for worker in self._workers:
            worker.start()

    def pause_new_workspaces(self, paused: bool) -> None:
        self._sandbox_slots.set_closed(Place.SANDBOX.value, paused)

    async def stop(self) -> None:
        for names, slots in self._kinds:
            for name in names:
                slots.set_closed(name, True)
        await asyncio.gather(*(asyncio.to_thread(worker.stop) for worker in self._workers))
        self._queues.drop(self._worker_id)

    def _worker(self, names: list[str], slots: Slots) -> dramatiq.Worker:
        loop = asyncio.get_running_loop()

        def execute(execution_id: str, place: str, workspace_key: str) -> None:
            """Calls run on the event loop, so one that waits holds a slot but no thread."""
            loop.call_soon_threadsafe(self._executor.start, execution_id, place, workspace_key, slots.release)

        broker = KindBroker(lambda name: BlockingConsumer(self._url, name, self._queues.key(name), slots))
        dramatiq.actor(actor_name=ACTOR, queue_name=names[0], broker=broker)(execute)
        for name in names:
            broker.declare_queue(name)
        worker = dramatiq.Worker(broker, worker_threads=0)
        worker.work_queue = AtOnce(broker)
        return worker
