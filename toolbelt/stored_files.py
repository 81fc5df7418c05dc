"""Uploads and artifacts: files kept outside any workspace, for one organisation and user."""

import mimetypes
import re
from collections.abc import AsyncGenerator, AsyncIterable
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from pydantic import BaseModel

from toolbelt.errors import NotFound
from toolbelt.identity import Owner

_ANY_BYTES = "application/octet-stream"


class Kind(StrEnum):
    UPLOAD = "upload"
    """Sent by a caller."""
    ARTIFACT = "artifact"
    """Made by a tool."""


class StoredFile(BaseModel):
    id: str
    name: str
    content_type: str
    size: int
    url: str
    """An artifact's is signed, and opens without a key until it expires."""
    expires_at: datetime | None


class StoredFiles(Protocol):
    """The owner's workspace plays no part. What is expired or someone else's raises `NotFound`."""

    async def put(
        self,
        owner: Owner,
        kind: Kind,
        name: str,
        data: bytes | AsyncIterable[bytes],
        content_type: str | None = None,
        *,
        key: str | None = None,
        temporary: bool = False,
    ) -> StoredFile:
        """Keep all of `data` or, if it raises or passes a cap, none. The name suggests a missing type.

        `key` is for `find`. A temporary file is only in transit: it soon expires, and a crash may lose it.
        """

    async def find(self, owner: Owner, kind: Kind, key: str) -> StoredFile | None:
        """The newest file that was put with this key."""

    async def describe(self, owner: Owner, kind: Kind, id: str) -> StoredFile: ...

    def read(
        self, owner: Owner, kind: Kind, id: str, start: int = 0, end: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        """The bytes that `[start:end]` would give."""

    async def delete(self, owner: Owner, kind: Kind, id: str) -> None: ...


def missing(kind: Kind, id: str) -> NotFound:
    return NotFound(f"No {kind} has the id {id[:80]!r}. It may have expired or been deleted")


def labelled(name: str, content_type: str | None) -> tuple[str, str]:
    """A name and a type that are safe in a row and in a header, whatever the caller sent."""
    name = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", name[-255:]) or "file"
    if not re.fullmatch(r"[\w.+-]{1,80}/[\w.+-]{1,120}(;[ -~]{0,99}[!-~])?", content_type or "", re.ASCII):
        content_type = None
    if content_type in (None, _ANY_BYTES):
        guess, compression = mimetypes.guess_type(name)
        content_type = None if compression else guess
    return name, content_type or _ANY_BYTES
