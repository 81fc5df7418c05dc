"""How long to wait before trying again, and when to give up."""

import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0


class Retries:
    """One run of failures. The time allowed counts from the first, however long the call had gone well."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.failures = 0
        self.reported = ""
        self._since = 0.0

    def pause(self, allowed_seconds: float, retry_after: str | None = None) -> float | None:
        """The seconds to wait after a failure, or None to give up."""
        now = time.monotonic()
        self._since = self._since if self.failures else now
        backoff = min(FIRST_PAUSE_SECONDS * 2.0 ** min(self.failures, 10), LONGEST_PAUSE_SECONDS)
        self.failures += 1
        seconds = _seconds(retry_after or "0") + backoff * random.uniform(0.5, 1)
        return seconds if now + seconds <= self._since + allowed_seconds else None


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return 0
