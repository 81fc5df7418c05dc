"""The console's credentials: a random cookie, and a token derived from it that only our pages hold.

Every request needs both. A browser sends a cookie to every port of a host, so the cookie alone must be
worth nothing, even for reading.
"""

import hmac
import secrets
import time
from typing import Any

from fastapi import Request, Response
from pydantic import Field

from toolbelt.errors import Unauthorized
from toolbelt.identity import Caller
from toolbelt.installation import Installation
from toolbelt.settings import Section
from toolbelt.store import console

CSRF_HEADER = "x-csrf-token"


class ConsoleSettings(Section):
    """Console."""

    console_session_seconds: int = Field(12 * 3600, gt=0)
    """How long a sign-in to the console lasts."""


class SignIns:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._seconds = ConsoleSettings().console_session_seconds
        self._cookie_name = f"toolbelt_{installation.id}"

    async def begin(self, caller: Caller, request: Request, response: Response) -> str:
        """Sets the cookie, and returns its CSRF token."""
        cookie, expires_at = secrets.token_urlsafe(32), time.time() + self._seconds
        await self._forget(request)
        await self._installation.database.run(console.sign_in, self._digest(cookie), caller, expires_at)
        response.set_cookie(self._cookie_name, cookie, self._seconds, **_attributes(request))
        return self._csrf_token(cookie)

    async def caller(self, request: Request) -> Caller:
        cookie = request.cookies.get(self._cookie_name, "")
        paired = hmac.compare_digest(request.headers[CSRF_HEADER].encode(), self._csrf_token(cookie).encode())
        if not paired or not (
            caller := await self._installation.database.peek(console.find, self._digest(cookie))
        ):
            raise Unauthorized("This sign-in has ended, or its key was revoked. Sign in again")
        return caller

    async def end(self, request: Request, response: Response) -> None:
        await self._forget(request)
        response.delete_cookie(self._cookie_name, **_attributes(request))

    async def _forget(self, request: Request) -> None:
        if cookie := request.cookies.get(self._cookie_name):
            await self._installation.database.run(console.sign_out, self._digest(cookie))

    def _digest(self, cookie: str) -> str:
        """A new operator key, or a restore from a backup, ends every sign-in."""
        installation = self._installation
        return installation.sign(ascii(("console", installation.id, installation.operator_key, cookie)))

    def _csrf_token(self, cookie: str) -> str:
        return self._installation.sign(ascii(("csrf", cookie)))


def _attributes(request: Request) -> dict[str, Any]:
    """TLS ends at a proxy, so only the browser or the proxy can say that it is in use."""
    secure = any(
        request.headers.get(name, "").startswith("https") for name in ("origin", "x-forwarded-proto")
    )
    return {"httponly": True, "samesite": "strict", "secure": secure}
