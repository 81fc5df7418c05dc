"""The two routes that start calls skip FastAPI's routing and dependencies, which cost as much as the call."""

from typing import Any

from fastapi import FastAPI, Request
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from toolbelt_api.auth import agent
from toolbelt_api.bodies import BodyLimit
from toolbelt_api.routes.execute import execute, submit

_ENDPOINTS = {"/api/v1/tools/execute": execute, "/api/v1/executions": submit}


class ShortcutApp(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        usual = super().build_middleware_stack()
        direct = ServerErrorMiddleware(BodyLimit(self._serve), self.exception_handlers[Exception])

        async def choose(scope: Scope, receive: Receive, send: Send) -> None:
            is_call = scope.get("method") == "POST" and scope["path"] in _ENDPOINTS
            await (direct if is_call else usual)(scope, receive, send)

        return choose

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await _ENDPOINTS[scope["path"]](request, await agent(request))
        except Exception as error:
            kind = next(kind for kind in type(error).__mro__ if kind in self.exception_handlers)
            if kind is Exception:
                raise
            handler: Any = self.exception_handlers[kind]
            response = await handler(request, error)
        await response(scope, receive, send)
