"""Every error becomes HTTP here: `{"error": text}` under `/api`, and an error object under `/v1`."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from toolbelt.errors import ToolbeltError
from toolbelt.tools.schema import explain_one

RETRY_AFTER_SECONDS = 1

_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    502: "upstream_unavailable",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": str(RETRY_AFTER_SECONDS)},
    503: {"Retry-After": str(RETRY_AFTER_SECONDS)},
}


class ErrorReply(BaseModel):
    error: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "The request was refused"},
    503: {"model": ErrorReply, "description": "The database or the policy is unavailable"},
}


def install(app: FastAPI) -> None:
    @app.exception_handler(ToolbeltError)
    async def ours(request: Request, error: ToolbeltError) -> JSONResponse:
        return reply(request, error.status, error.message, error.code, error.details)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return reply(request, 400, "; ".join(map(_explain, error.errors()[:5])))

    @app.exception_handler(HTTPException)
    async def starlettes(request: Request, error: HTTPException) -> JSONResponse:
        response = reply(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def gone(request: Request, error: ClientDisconnect) -> JSONResponse:
        return reply(request, 400, "The request body ended early")

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> JSONResponse:
        return reply(request, 500, "Toolbelt failed on this request; see its log", "internal_error")


def reply(
    request: Request,
    status: int,
    message: str,
    code: str = "bad_request",
    details: dict[str, Any] | None = None,
) -> JSONResponse:
    error: Any = message.encode(errors="backslashreplace").decode()
    if request.scope["path"].startswith("/v1"):
        error = {"code": _CODES.get(status, code), "message": error} | (
            {"details": details} if details else {}
        )
    return JSONResponse({"error": error}, status, _HEADERS.get(status))


def _explain(fault: Any) -> str:
    source, *location = fault["loc"]
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON: {fault['ctx']['error']} at character {location[0]}"
    if not location and fault["type"] in ("missing", "model_attributes_type"):
        return "The body must be a JSON object, sent with Content-Type: application/json"
    return explain_one(fault | {"loc": location}, "field" if source == "body" else f"{source} parameter")
