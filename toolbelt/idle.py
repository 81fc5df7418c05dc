"""Connections, sessions and sandboxes that are kept open in case they are wanted again."""

import asyncio
import math
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Idle(Generic[T]):
    """Closes each one after `seconds`, and the one unused for longest when there are more than `most`."""

    def __init__(self, close: Callable[[T], object], seconds: float, most: int) -> None:
        self._close, self._seconds, self._most = close, seconds, most
        self._kept: dict[int, tuple[Hashable, T, asyncio.TimerHandle]] = {}

    def __len__(self) -> int:
        return len(self._kept)

    def keep(self, key: Hashable, item: T) -> None:
        timer = asyncio.get_running_loop().call_later(self._seconds, self._expire, id(item))
        self._kept[id(item)] = key, item, timer
        if len(self._kept) > self._most:
            self._expire(next(iter(self._kept)))

    def take(self, key: Hashable, usable: Callable[[T], bool], within_seconds: float = math.inf) -> T | None:
        """The usable one that was last kept under `key`, if that was no longer ago than `within_seconds`."""
        earliest_expiry = asyncio.get_running_loop().time() + self._seconds - within_seconds
        for kept_under, item, timer in reversed(self._kept.values()):
            if kept_under == key and timer.when() > earliest_expiry and usable(item):
                return self._remove(id(item))
        return None

    def close_all(self) -> None:
        for identity in list(self._kept):
            self._expire(identity)

    def _expire(self, identity: int) -> None:
        self._close(self._remove(identity))

    def _remove(self, identity: int) -> T:
        _, item, timer = self._kept.pop(identity)
        timer.cancel()
        return item
