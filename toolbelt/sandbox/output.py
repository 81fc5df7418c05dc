"""Turns a job's bytes into live text and into the head and tail that a result keeps."""

import codecs

from sandbox_images.runner import frames
from toolbelt.tools.call import Events, Stream

KEPT_CHARACTERS = 15_000


class Output:
    """One of a job's two streams."""

    def __init__(self, name: Stream, events: Events, kept_characters: int) -> None:
        self._name = name
        self._events = events
        self._kept = kept_characters
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._live_characters = 0
        self._head = ""
        self._tail = ""
        self.dropped = 0

    def add(self, data: bytes | bytearray, *, final: bool = False) -> None:
        if not (text := self._decoder.decode(data, final)):
            return
        self._publish(text)
        room = self._kept - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room:]
        self._tail = tail[-self._kept :]
        self.dropped += len(tail) - len(self._tail)

    def skip(self, characters: int) -> None:
        """The runner left this much out. What follows is the tail, and starts at a whole character."""
        cut_short = self._decoder.decode(b"", True)
        self.dropped += len(self._tail) + len(cut_short) + characters
        self._tail = ""
        self._publish(_gap(characters))

    def finish(self) -> str:
        self.add(b"", final=True)
        return self._head + (_gap(self.dropped) if self.dropped else "") + self._tail

    def _publish(self, text: str) -> None:
        self._live_characters += len(text)
        if self._live_characters <= 2 * frames.LIVE_BYTES:  # An honest runner stops sooner.
            self._events.output(self._name, text)


def _gap(characters: int) -> str:
    return f"\n[... {characters:,} characters dropped ...]\n"
