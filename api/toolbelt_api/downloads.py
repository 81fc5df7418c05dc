"""A stored file as a reply that no browser renders or runs."""

import asyncio
import re
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import quote

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from toolbelt.errors import NotFound
from toolbelt.identity import Owner
from toolbelt.stored_files import Kind, StoredFile, StoredFiles

ANY_BYTES = "application/octet-stream"
BINARY: dict[str, Any] = {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
"""For the OpenAPI description."""

_ACTIVE_TYPE = re.compile(r"html|script|css|xsl|wasm|[/+]xml\b|^multipart/", re.I)
_RANGE = re.compile(r"bytes=(\d{1,18})-(\d{0,18})|bytes=-(\d{1,18})")


class Download(StreamingResponse):
    def __init__(
        self,
        files: StoredFiles,
        owner: Owner,
        kind: Kind,
        file: StoredFile,
        range_header: str | None = None,
        *,
        then_delete: bool = False,
    ) -> None:
        headers = {
            "content-type": ANY_BYTES if _ACTIVE_TYPE.search(file.content_type) else file.content_type,
            "content-disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
            "content-security-policy": "default-src 'none'; sandbox",
            "x-content-type-options": "nosniff",
            "cache-control": "private, no-cache",
        }
        status, wanted = 200, range(file.size)
        if (asked := _asked(range_header or "", wanted)) is not None:
            status, wanted = 206 if asked else 416, asked
            span = f"{asked.start}-{asked.stop - 1}" if asked else "*"
            headers["content-range"] = f"bytes {span}/{file.size}"
        self._content = files.read(owner, kind, file.id, wanted.start, wanted.stop)
        self._delete = (lambda: files.delete(owner, kind, file.id)) if then_delete else None
        super().__init__(self._content, status, headers | {"content-length": str(len(wanted))})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._content):
                await super().__call__(scope, receive, send)
        finally:
            if self._delete:
                with suppress(NotFound):
                    await asyncio.shield(self._delete())


def _asked(header: str, whole: range) -> range | None:
    """HTTP lets a server ignore a `Range` that it does not follow, such as a list of several."""
    if not (match := _RANGE.fullmatch(header)):
        return None
    first, last, suffix = match.groups()
    if suffix:
        return whole[max(len(whole) - int(suffix), 0) :]
    return whole[int(first) : int(last) + 1 if last else None]
