"""The console's files, and signing in to it. Its pages call the same routes as any client."""

import hashlib
from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from toolbelt.errors import Forbidden, NotFound
from toolbelt.identity import Role
from toolbelt.request import Name
from toolbelt.store import console
from toolbelt_api.auth import Admin, Anyone
from toolbelt_api.sign_ins import CSRF_HEADER, SignIns
from toolbelt_api.state import Installed

MAX_LISTED_ORGANIZATIONS = 1000

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cache-control": "no-cache",
}

router = APIRouter(prefix="/console", include_in_schema=False)
root_router = APIRouter(include_in_schema=False)


class SignedIn(BaseModel):
    csrf_token: str
    role: Role
    is_operator: bool
    organization_id: str
    user_id: str | None
    bound_to_user: bool


class Organizations(BaseModel):
    data: list[str]


@router.post("/session")
async def sign_in(request: Request, response: Response, caller: Anyone, installation: Installed) -> SignedIn:
    """A cookie must not renew itself, or outlive a JWT, so only a key will do."""
    if CSRF_HEADER in request.headers or caller.key_id.startswith("jwt:"):
        raise Forbidden("Sign in with an API key or the operator key")
    csrf_token = await installation.part(SignIns).begin(caller, request, response)
    response.headers["cache-control"] = "no-store"
    return SignedIn(csrf_token=csrf_token, is_operator=caller.is_operator, **vars(caller))


@router.delete("/session", status_code=204)
async def sign_out(request: Request, response: Response, caller: Anyone, installation: Installed) -> None:
    await installation.part(SignIns).end(request, response)


@router.get("/organizations")
async def list_organizations(
    caller: Admin, installation: Installed, approval_id: Name | None = None
) -> Organizations:
    if not caller.is_operator:
        raise Forbidden("Only the operator key can list organisations")
    found = await installation.database.read(console.organizations, approval_id, MAX_LISTED_ORGANIZATIONS)
    return Organizations(data=found)


@root_router.get("/")
@root_router.get("/console/")
async def to_console(request: Request) -> Response:
    return RedirectResponse("console" if request.scope["path"] == "/" else "../console")


@root_router.get("/console")
async def page(request: Request) -> Response:
    return await asset(request, "index.html")


@root_router.get("/console/{name}")
async def asset(request: Request, name: str) -> Response:
    if name not in _assets():
        raise NotFound("The console has no such file")
    content, etag = _assets()[name]
    headers = _HEADERS | {"etag": etag}
    if request.headers.get("if-none-match") == etag:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_TYPES[name.rpartition(".")[2]])


@cache
def _assets() -> dict[str, tuple[bytes, str]]:
    contents = {file.name: file.read_bytes() for file in (files("toolbelt_api") / "console").iterdir()}
    return {name: (content, f'"{hashlib.sha256(content).hexdigest()}"') for name, content in contents.items()}
