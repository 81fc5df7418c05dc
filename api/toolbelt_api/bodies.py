"""Limits on request bodies that are read whole."""

import re

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 32 * 2**20

_STREAMED = re.compile(r"/api(/v1)?/(uploads|workspaces/[^/]+/files/.*)", re.DOTALL)
"""Routes that stream their bodies and have limits of their own."""


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _STREAMED.fullmatch(scope["path"]):
            return await self._app(scope, receive, send)
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if max(received, declared) > MAX_BODY_BYTES:
                advice = "Send large files to /api/v1/uploads or /api/v1/workspaces/{id}/files/{path}"
                raise HTTPException(413, f"The request body is over {MAX_BODY_BYTES >> 20} MiB. {advice}")
            return message

        return await self._app(scope, limited, send)
