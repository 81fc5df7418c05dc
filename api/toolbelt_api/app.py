"""Assembles the API from the modules in `routes`.

A module may have a `router` (served under `/api/v1` and `/api`), a `root_router` and a `lifespan`.
"""

import importlib
import pkgutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from toolbelt.gateway import Gateway
from toolbelt.installation import Installation
from toolbelt.queue.notices import Notices, Topic
from toolbelt_api import errors, routes
from toolbelt_api.bodies import BodyLimit
from toolbelt_api.shortcut import ShortcutApp


def create_app(installation: Installation) -> FastAPI:
    modules = [
        importlib.import_module(m.name) for m in pkgutil.iter_modules(routes.__path__, "toolbelt_api.routes.")
    ]
    gateway = installation.part(Gateway)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(installation.aclose)
            installation.part(Notices).listen(Topic.CHANGED, Topic.OUTPUT)
            for module in modules:
                if hasattr(module, "lifespan"):
                    await stack.enter_async_context(module.lifespan(app))
            yield

    app = ShortcutApp(
        title="Toolbelt",
        summary="Runs tools for AI agents. Every route under /api/v1 is also served under /api.",
        version=version("native-toolbelt"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.installation, app.state.gateway = installation, gateway
    errors.install(app)
    app.add_middleware(BodyLimit)
    for prefix in ("/api/v1", "/api"):
        for module in modules:
            if router := getattr(module, "router", None):
                app.include_router(
                    router, prefix=prefix, include_in_schema=prefix == "/api/v1", responses=errors.RESPONSES
                )
    for module in modules:
        if router := getattr(module, "root_router", None):
            app.include_router(router)
    return app
