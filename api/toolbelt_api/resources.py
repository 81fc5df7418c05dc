"""What the routes under `/v1` share: pages, idempotent creation and the shape of errors."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, WithJsonSchema
from sqlmodel import Session

from toolbelt.digest import digest
from toolbelt.identity import Caller
from toolbelt.store import replays
from toolbelt_api.replies import json_response
from toolbelt_api.state import installation_of

T = TypeVar("T")
DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 20, 100

IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", description="A repeat within 24 hours gets the first reply.")
]


class Error(BaseModel):
    code: str
    message: str
    details: dict[str, Any] = {}


class ErrorResponse(BaseModel):
    error: Error


class Page(BaseModel, Generic[T]):
    data: list[T]
    next_cursor: str | None


@dataclass(frozen=True)
class Position:
    cursor: str | None
    limit: int


async def _position(
    limit: Annotated[str, WithJsonSchema({"type": "integer"}), Query(description="Clamped to 1-100.")] = "20",
    cursor: str | None = None,
) -> Position:
    """The specification gives a listing no 400, so no limit is refused."""
    size = DEFAULT_PAGE_SIZE
    with suppress(ValueError):
        size = min(max(int(limit), 1), MAX_PAGE_SIZE)
    return Position(cursor, size)


Paged = Annotated[Position, Depends(_position)]


def resource_router(prefix: str, tag: str) -> APIRouter:
    responses: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorResponse, "description": "The request was refused"},
        "5XX": {"model": ErrorResponse, "description": "A tool's server, or the database, failed"},
    }
    return APIRouter(prefix=prefix, tags=[tag], responses=responses)


async def created(
    request: Request, caller: Caller, idempotency_key: str | None, create: Callable[[Session], BaseModel]
) -> Response:
    installation = await installation_of(request)

    def reply_to(session: Session) -> str:
        return json.dumps(create(session).model_dump(mode="json"))

    if not idempotency_key:
        return json_response(await installation.database.run(reply_to), 201)
    scope = [caller.organization_id, caller.user_id, caller.project_id, request.url.path, idempotency_key]
    key = digest(*scope)
    signed = installation.sign(json.dumps(await request.json(), sort_keys=True))
    reply = await installation.database.run(replays.once, caller.organization_id, key, signed, reply_to)
    return json_response(reply, 201)
