"""Limits on request bodies that are read whole."""

import re

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 32 * 2**20
MAX_JSON_VALUES = 500_000
"""Parsed, a value takes up to thirty times its bytes, and some routes parse before they ask for a key."""

_STREAMED = re.compile(r"/api(/v1)?/(uploads|workspaces/[^/]+/files/.*)", re.DOTALL)
"""Routes that stream their bodies and have limits of their own."""


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _STREAMED.fullmatch(scope["path"]):
            return await self._app(scope, receive, send)
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        received, pieces = 0, []

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            pieces.append(message.get("body", b""))
            received += len(pieces[-1])
            if max(received, declared) > MAX_BODY_BYTES:
                advice = "Send large files to /api/v1/uploads or /api/v1/workspaces/{id}/files/{path}"
                raise HTTPException(413, f"The request body is over {MAX_BODY_BYTES >> 20} MiB. {advice}")
            if not message.get("more_body"):
                body = b"".join(pieces) if received > MAX_JSON_VALUES else b""
                pieces.clear()
                if body and _has_too_many_values(body):
                    advice = "Send large data as one string, or as a file"
                    raise HTTPException(
                        413, f"The request has over {MAX_JSON_VALUES:,} JSON values. {advice}"
                    )
            return message

        return await self._app(scope, limited, send)


def _has_too_many_values(body: bytes) -> bool:
    """Outside strings, each item of an array or an object follows a comma or its opening bracket."""

    def items(text: bytes) -> int:
        return text.count(b",") + text.count(b"[") + text.count(b"{")

    if items(body) <= MAX_JSON_VALUES:
        return False
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * MAX_JSON_VALUES:
        return True
    return items(b"".join(unescaped.split(b'"')[::2])) > MAX_JSON_VALUES
