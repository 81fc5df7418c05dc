"""Starting a call: awaited in the request, or submitted."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError
from pydantic_core import from_json

from toolbelt.errors import BadRequest
from toolbelt.request import ExecuteRequest
from toolbelt.tools.schema import explain
from toolbelt_api.auth import Agent
from toolbelt_api.replies import (
    ApprovalRequired,
    ExecuteReply,
    ExecutionView,
    execute_reply,
    held_back,
    json_response,
    view,
)
from toolbelt_api.state import gateway_of

router = APIRouter(tags=["Executions"])

_HEADERS = {
    "x-allternit-user-id": "The end user. Required unless the token is bound to one.",
    "x-allternit-organization-id": "Must match the token's. The operator key may name any.",
    "Idempotency-Key": "A repeat gets the first call's answer, and runs nothing.",
}
# These routes read the request themselves, which halves the API's work per call.
_DOCUMENTED: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": ExecuteRequest.model_json_schema()}},
    },
    "parameters": [
        {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
        for name, text in _HEADERS.items()
    ],
}


@router.post(
    "/tools/execute",
    response_model=ExecuteReply,
    responses={202: {"model": ApprovalRequired, "description": "Policy asks for approval"}},
    openapi_extra=_DOCUMENTED,
)
async def execute(request: Request, caller: Agent) -> Response:
    """Run a tool and wait for it. A tool's failure is a 200 with `success: false`."""
    body, gateway = await _body(request), await gateway_of(request)
    execution = await gateway.execute(caller, body, idempotency_key=request.headers.get("idempotency-key"))
    return execute_reply(execution, body.cache)


@router.post("/executions", status_code=202, response_model=ExecutionView, openapi_extra=_DOCUMENTED)
async def submit(request: Request, caller: Agent) -> Response:
    """Record a call and return at once. It may wait in the queue for 24 hours."""
    body, gateway = await _body(request), await gateway_of(request)
    execution = await gateway.submit(caller, body, idempotency_key=request.headers.get("idempotency-key"))
    held_back(execution)
    return json_response(view(execution), 202)


async def _body(request: Request) -> ExecuteRequest:
    try:
        return ExecuteRequest.model_validate(from_json(await request.body(), allow_inf_nan=False))
    except ValidationError as error:
        raise BadRequest(explain(error, "field")) from None
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise BadRequest("The body is nested more than 200 levels deep") from None
        raise BadRequest(f"The body is not valid JSON: {error}") from None
