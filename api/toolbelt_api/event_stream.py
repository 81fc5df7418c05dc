"""An execution as server-sent events: live output from Redis, and whatever that lacks from the result."""

import json
import re
from collections.abc import AsyncIterator, Iterator

from toolbelt.errors import BadRequest
from toolbelt.gateway import Gateway
from toolbelt.installation import Installation
from toolbelt.queue.events import Event, EventStreams
from toolbelt.queue.notices import Notices, Topic
from toolbelt.store.executions import Execution
from toolbelt_api.replies import view


class Position:
    """How far a reader has come. It is each event's id, so any API process can resume from it."""

    def __init__(self, last_event_id: str | None) -> None:
        found = re.fullmatch(
            r"(\d{1,15}-\d{1,15})\.(\d{1,15})\.(\d{1,15})", last_event_id or "0-0.0.0", re.ASCII
        )
        if not found:
            raise BadRequest("Last-Event-ID is not the id of an event from this stream")
        self.entry = found[1]
        self.sent = {"stdout": int(found[2]), "stderr": int(found[3])}

    def frame(self, kind: str, data: str) -> str:
        return (
            f"id: {self.entry}.{self.sent['stdout']}.{self.sent['stderr']}\nevent: {kind}\ndata: {data}\n\n"
        )

    def relay(self, event: Event) -> Iterator[str]:
        """Output is never repeated. After a gap, as when Redis was emptied, it waits for the result."""
        if event.kind not in self.sent:
            yield self.frame(event.kind, json.dumps(event.data))
        elif (seen := self.sent[event.kind] - event.data["offset"]) >= 0 and (
            text := event.data["text"][seen:]
        ):
            self.sent[event.kind] += len(text)
            yield self.frame(event.kind, json.dumps({"text": text}))

    def remainder(self, execution: Execution) -> Iterator[str]:
        output = execution.output
        if isinstance(output, dict) and "exit_code" in output:
            for name, sent in self.sent.items():
                text = output.get(name)
                # Offsets mean nothing in a stream whose middle was cut out.
                if isinstance(text, str) and not (sent and output.get("truncated") and len(text) > 30_000):
                    yield from self.relay(Event(name, {"text": text, "offset": 0}))


async def events(installation: Installation, execution_id: str, position: Position) -> AsyncIterator[str]:
    gateway, streams, status = installation.part(Gateway), installation.part(EventStreams), None
    with installation.part(Notices).watch(execution_id, Topic.CHANGED, Topic.OUTPUT) as watch:
        while True:
            execution = await gateway.wait(execution_id, 0)
            if not execution.ended:
                changed, status = execution.status != status, execution.status
                yield position.frame("status", view(execution, whole=False)) if changed else ":\n\n"
            while entries := await streams.read(execution_id, position.entry):
                for position.entry, event in entries:
                    yield "".join(position.relay(event))
            if execution.ended:
                yield "".join(position.remainder(execution)) + position.frame("status", view(execution))
                return
            await watch.wait()
