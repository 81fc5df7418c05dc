"""Removes the secrets that were sent to a tool from whatever comes back."""

import base64
import html
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[secret]"
MIN_SECRET_LENGTH = 4
"""Anything shorter occurs by chance too often for masking to leave an output usable."""
_MIN_INSIDE_WORD_LENGTH = 8
_NOT_SECRET = frozenset({"true", "false", "null", "none"})


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        kept = {s for s in secrets if len(s) >= MIN_SECRET_LENGTH and s.lower() not in _NOT_SECRET}
        self._spellings = sorted(
            {spelling for s in kept for spelling in _spellings(s)}, key=len, reverse=True
        )

    def text(self, text: str, *, short_words: bool = True) -> str:
        for spelling in self._spellings:
            if spelling not in text:
                continue
            if len(spelling) >= _MIN_INSIDE_WORD_LENGTH:
                text = text.replace(spelling, MASK)
            elif short_words:
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", MASK, text)
        return text

    def bytes(self, data: bytes) -> bytes:
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def json(self, value: Any) -> Any:
        """Mask parsed JSON, in which no choice of escapes can hide a secret."""
        if not self._spellings:
            return value
        serialised = json.dumps(value, ensure_ascii=False)
        if any(json.dumps(s, ensure_ascii=False)[1:-1] in serialised for s in self._spellings):
            return self._walk(value)
        return value

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._walk(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key, short_words=False): self._walk(item) for key, item in value.items()}
        return MASK if str(value) in self._spellings else value


def _spellings(secret: str) -> set[str]:
    """The ways in which a server commonly writes back what it was sent."""
    raw = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1]
    return {
        secret,
        raw.decode("latin-1"),
        escaped,
        escaped.replace("/", r"\/"),
        html.escape(secret),
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        base64.b64encode(raw).decode().rstrip("="),
        base64.urlsafe_b64encode(raw).decode().rstrip("="),
    }
