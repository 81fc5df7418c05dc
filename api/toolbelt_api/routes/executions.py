"""Following a call: read, await, stream, cancel and list."""

import json
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from toolbelt.request import Name
from toolbelt.store import executions
from toolbelt.store.executions import Status
from toolbelt_api.auth import Agent, owner_of
from toolbelt_api.event_stream import Position, events
from toolbelt_api.replies import ExecutionView, json_response, view
from toolbelt_api.state import Gated, Installed

MAX_WAIT_SECONDS = 600
CANCEL_WAIT_SECONDS = 5

router = APIRouter(prefix="/executions", tags=["Executions"])


class Filters(BaseModel):
    status: Status | None = None
    tool: Name | None = None
    user_id: Name | None = None
    workspace_id: Name | None = None
    label: Name | None = None
    limit: Annotated[int, Query(ge=1, le=200)] = 50
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$")] = None


class ExecutionPage(BaseModel):
    data: list[ExecutionView]
    next_cursor: str | None


@router.get("", response_model=ExecutionPage)
async def list_executions(
    caller: Agent, installation: Installed, filters: Annotated[Filters, Query()]
) -> Response:
    """Newest first. An admin sees the whole organisation, and an agent its own user's."""
    equal = filters.model_dump(mode="json", exclude={"limit", "cursor"})
    if not caller.oversees:
        equal |= {"user_id": owner_of(caller).user_id, "project_id": caller.project_id}
    before = int(filters.cursor) if filters.cursor else None
    found = await installation.database.read(
        executions.page, before, filters.limit + 1, organization_id=caller.organization_id, **equal
    )
    found = found if filters.user_id in (None, equal["user_id"]) else []
    shown = found[: filters.limit]
    cursor = str(shown[-1].seq) if len(found) > len(shown) else None
    data = ", ".join(view(execution, whole=False) for execution in shown)
    return json_response(f'{{"data": [{data}], "next_cursor": {json.dumps(cursor)}}}')


@router.get("/{execution_id}", response_model=ExecutionView)
async def read_execution(
    execution_id: str,
    caller: Agent,
    gateway: Gated,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0,
) -> Response:
    """With `wait`, the reply is held until the execution ends or that many seconds pass."""
    execution = await gateway.find(caller, execution_id)
    if wait and not execution.ended:
        execution = await gateway.wait(execution_id, wait)
    return json_response(view(execution))


@router.get(
    "/{execution_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream_execution(
    execution_id: str,
    caller: Agent,
    gateway: Gated,
    installation: Installed,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    """Events `status`, `stdout`, `stderr` and `progress`. The last `status` is the whole execution."""
    await gateway.find(caller, execution_id)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    stream = events(installation, execution_id, Position(last_event_id))
    return StreamingResponse(stream, media_type="text/event-stream", headers=headers)


@router.post("/{execution_id}/cancel", response_model=ExecutionView)
async def cancel_execution(execution_id: str, caller: Agent, gateway: Gated) -> Response:
    """Stop the call, keeping its output so far. One that has already ended is left as it is."""
    await gateway.find(caller, execution_id)
    await gateway.cancel(execution_id)
    return json_response(view(await gateway.wait(execution_id, CANCEL_WAIT_SECONDS)))
