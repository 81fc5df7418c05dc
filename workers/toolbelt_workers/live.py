"""Gathers a running call's output into events. A quick call sends none: its result says it all."""

import asyncio

from toolbelt.queue.events import Event, EventStreams
from toolbelt.store.executions import Execution
from toolbelt.tools.call import Stream

FLUSH_SECONDS = 0.03
WHOLE_IN_RESULT_CHARACTERS = 15_000
AWAITED_CHARACTERS = 100_000
"""How much of each stream is relayed for a caller who only awaits the result, in case someone looks on."""


class LiveOutput:
    def __init__(self, streams: EventStreams, execution: Execution) -> None:
        self._streams = streams
        self._execution = execution
        self._pending: list[tuple[Stream, list[str], int]] = []
        self._progress: Event | None = None
        self._offsets = {"stdout": 0, "stderr": 0}
        self._timer: asyncio.TimerHandle | None = None
        self._started = False

    def output(self, stream: Stream, text: str) -> None:
        offset = self._offsets[stream]
        if not text or (offset >= AWAITED_CHARACTERS and not self._execution.detached):
            return
        if not self._pending or self._pending[-1][0] != stream:
            self._pending.append((stream, [], offset))
        self._pending[-1][1].append(text)
        self._offsets[stream] += len(text)
        self._flush_soon()

    def progress(self, done: int, total: int, unit: str) -> None:
        self._progress = Event("progress", {"done": done, "total": total, "unit": unit})
        self._flush_soon()

    def close(self) -> bool:
        """Returns whether there are events, which must then reach Redis before the result is recorded."""
        if self._timer:
            self._timer.cancel()
        long = self._execution.detached and max(self._offsets.values()) > WHOLE_IN_RESULT_CHARACTERS
        if self._started or long:
            self._flush(ended=True)
        return self._started

    def _flush_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush)

    def _flush(self, ended: bool = False) -> None:
        events = [Event(name, {"text": "".join(parts), "offset": at}) for name, parts, at in self._pending]
        events += [self._progress] if self._progress else []
        self._streams.append(self._execution.id, events, 0 if ended else self._execution.timeout_seconds)
        self._pending, self._progress, self._timer, self._started = [], None, None, True
