"""From a bearer token or the console's cookie, and the identity headers, to a `Caller`."""

import hmac
import time
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers

from toolbelt.errors import BadRequest, Forbidden, Unauthorized
from toolbelt.gateway import owner_of
from toolbelt.identity import DEFAULT, Caller, Role
from toolbelt.installation import Installation
from toolbelt.store import keys
from toolbelt_api.sign_ins import CSRF_HEADER, SignIns

__all__ = ["Admin", "Agent", "Anyone", "Approver", "authenticate", "owner_of"]

KEY_CACHE_SECONDS = 0.5
"""How long a revoked key can go on working."""
MAX_NAME_CHARACTERS = 256


class Tokens:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._operator_key = installation.operator_key.encode()
        self._recent: dict[str, Caller] = {}
        self._recent_until = 0.0

    async def caller(self, token: str) -> Caller:
        if hmac.compare_digest(token.encode(), self._operator_key):
            return Caller("operator", DEFAULT, Role.ADMIN)
        if not token.startswith(keys.PREFIX):
            from toolbelt_api import jwts

            return await jwts.verify(self._installation, token)
        if (now := time.monotonic()) > self._recent_until:
            self._recent, self._recent_until = {}, now + KEY_CACHE_SECONDS
        recent = self._recent
        if not (caller := recent.get(token) or await self._installation.database.peek(keys.find, token)):
            raise Unauthorized("Unauthorized: the API key is unknown or revoked")
        recent[token] = caller
        return caller


async def authenticate(installation: Installation, token: str, headers: Headers) -> Caller:
    return _identified(await installation.part(Tokens).caller(token), headers)


def _identified(caller: Caller, headers: Headers) -> Caller:
    organization_id = _name(headers, "x-allternit-organization-id", "x-allternit-tenant-id")
    user_id = _name(headers, "x-allternit-user-id")
    if not caller.is_operator and organization_id not in (None, caller.organization_id):
        raise Forbidden("The organisation header contradicts the token")
    if caller.bound_to_user and user_id not in (None, caller.user_id):
        raise Forbidden("The x-allternit-user-id header contradicts the token")
    return replace(
        caller, organization_id=organization_id or caller.organization_id, user_id=user_id or caller.user_id
    )


class Roles(HTTPBearer):
    """A dependency that admits some roles, and appears in OpenAPI as the bearer scheme."""

    def __init__(self, *roles: Role) -> None:
        super().__init__(scheme_name="bearerAuth", description="An API key or a JWT")
        self.roles = roles

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        installation: Installation = request.app.state.installation
        if scheme.lower() == "bearer" and (token := token.strip()):
            caller = await authenticate(installation, token, request.headers)
        elif CSRF_HEADER in request.headers:
            caller = _identified(await installation.part(SignIns).caller(request), request.headers)
        else:
            raise Unauthorized("Unauthorized: send an API key as `Authorization: Bearer <key>`")
        if caller.role not in self.roles:
            raise Forbidden(
                f"This needs the role {' or '.join(self.roles)}, and the token's is {caller.role}"
            )
        return caller


def _name(headers: Headers, *names: str) -> str | None:
    values = {value for name in names for value in headers.getlist(name) if value}
    if len(values) > 1:
        raise Forbidden(f"The {' and '.join(names)} headers contradict each other")
    if not values:
        return None
    value = values.pop().encode("latin-1").decode(errors="backslashreplace")
    if len(value) > MAX_NAME_CHARACTERS or not value.isprintable():
        raise BadRequest(f"{names[0]} must be at most {MAX_NAME_CHARACTERS} printable characters")
    return value


agent = Roles(Role.AGENT, Role.ADMIN)
Agent = Annotated[Caller, Depends(agent)]
Approver = Annotated[Caller, Depends(Roles(Role.APPROVER, Role.ADMIN))]
Admin = Annotated[Caller, Depends(Roles(Role.ADMIN))]
Anyone = Annotated[Caller, Depends(Roles(*Role))]
