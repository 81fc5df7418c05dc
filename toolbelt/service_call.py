"""A stored execution as a running `Call`, on the service's back ends."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING

import structlog

from toolbelt.errors import ToolbeltError
from toolbelt.installation import Installation
from toolbelt.store.executions import Execution
from toolbelt.tools.call import Call, Handoff, Outcome

if TYPE_CHECKING:
    from toolbelt.convert.converter import Converter
    from toolbelt.egress.fetch import Fetch
    from toolbelt.files.protocol import Files
    from toolbelt.sandbox.runner import Runner
    from toolbelt.sandbox.workspace import Workspace
    from toolbelt.stored_files import StoredFiles
    from toolbelt.tools.deferred import Deferred
    from toolbelt.tools.native.memory import MemoryStore
    from toolbelt.web.web import Web

log = structlog.get_logger()


class ServiceBackends:
    """Each is imported on first use, so a process pays only for the tools that it runs."""

    workspace: "Workspace"
    """Set by the worker that holds it, for calls in `Place.SANDBOX`."""

    def __init__(self, installation: Installation) -> None:
        self.installation = installation

    @property
    def runner(self) -> "Runner":
        return self.workspace

    @property
    def files(self) -> "Files":
        from toolbelt.files.sandboxed import SandboxFiles

        return SandboxFiles(self.workspace)

    @property
    def stored_files(self) -> "StoredFiles":
        from toolbelt.files.service import stored_files

        return self.installation.part(stored_files)

    @property
    def store(self) -> "MemoryStore":
        from toolbelt.files.service import memory

        return self.installation.part(memory)

    @property
    def fetch(self) -> "Fetch":
        from toolbelt.web.service import fetch

        return self.installation.part(fetch)

    @property
    def web(self) -> "Web":
        from toolbelt.web.service import web

        return self.installation.part(web)

    @property
    def converter(self) -> "Converter":
        from toolbelt.convert.service import converter

        return self.installation.part(converter)

    @property
    def deferred(self) -> "Deferred":
        from toolbelt.registry.service import deferred

        return self.installation.part(deferred)


def call_for(execution: Execution, revision: int, backends: ServiceBackends) -> Call:
    return Call(
        execution.id,
        execution.owner,
        backends,
        execution.timeout_seconds,
        execution.project_id,
        execution.agent_id,
        revision,
        staged=execution.staged,
    )


def failure(error: ToolbeltError) -> Outcome:
    return Outcome(error=error.message, error_code=error.code, details=error.details)


async def settle(running: Awaitable[Outcome]) -> Outcome:
    """Whatever goes wrong, the execution ends. A fault's text could quote a secret, so it is only logged."""
    try:
        return await running
    except Handoff:
        raise
    except ToolbeltError as error:
        return failure(error)
    except Exception:
        log.exception("tool_fault")
        return Outcome(
            error="Toolbelt failed while running this call; see its log", error_code="internal_error"
        )
