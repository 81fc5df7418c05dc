"""Running tools, and following their executions. The other areas of the client build on this one."""

import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, ClassVar, Unpack

from toolbelt.client.connection import Connection, log
from toolbelt.client.errors import ApprovalRequired
from toolbelt.client.options import (
    CallOptions,
    ClientOptions,
    Image,
    Language,
    SharedOptions,
    checked,
)
from toolbelt.client.records import (
    Execution,
    Json,
    Output,
    ProgramResult,
    Progress,
    Reply,
    Status,
    StoredFile,
)
from toolbelt.client.routes import route
from toolbelt.client.server import find_server
from toolbelt.client.wire import AsyncWire, Wire

POLL_SECONDS = 30
RETRY_SECONDS = 60

_EXECUTION = "/api/v1/executions/{}"
_IN_BODY = ("timeout", "workspace_id", "project_id", "agent_id", "label")


class Calls:
    _make_wire: ClassVar[Callable[..., Wire]] = AsyncWire

    def __init__(
        self, url: str | None = None, api_key: str | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        given = checked(options, ClientOptions)
        self._connection = Connection(
            type(self)._make_wire,
            find_server(url, api_key),
            given.get("user_id"),
            given.get("organization_id"),
            given.get("retry_seconds", RETRY_SECONDS),
        )
        self._defaults = {name: given[name] for name in given if name in SharedOptions.__annotations__}
        self.url = self._connection.url

    async def execute(
        self, tool: str, args: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Reply:
        """Run a tool and wait for it. The tool's own failure is in the reply, and is not raised."""
        chosen = self._chosen(options)
        reply = await self._post("/api/v1/tools/execute", tool, args, chosen)
        return await self._approved(reply, chosen) if "approval_id" in reply else Reply.of(reply)

    async def bash(
        self,
        command: str,
        *,
        stdin: str | None = None,
        image: Image | None = None,
        restart: bool = False,
        **options: Unpack[CallOptions],
    ) -> ProgramResult:
        """Run a command in the workspace's persistent shell. A non-zero exit code is not an error."""
        args = present(command=command, stdin=stdin, image=image, restart=restart or None)
        return _program_result(await self.execute("bash", args, **options))

    async def run_code(
        self,
        code: str,
        language: Language = "python",
        *,
        dependencies: Sequence[str] = (),
        stdin: str | None = None,
        stateful: bool = False,
        **options: Unpack[CallOptions],
    ) -> ProgramResult:
        """Run a program. Its figures, and files that it writes under /workspace/outputs, are `artifacts`."""
        args = present(language=language, code=code, stdin=stdin, stateful=stateful or None)
        args |= present(dependencies=dependencies or None)
        return _program_result(await self.execute("code_execution", args, **options))

    async def submit(
        self, tool: str, args: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Execution:
        """Start a call and return at once, even if it needs approval."""
        return Execution.of(await self._post("/api/v1/executions", tool, args, self._chosen(options)))

    async def get_execution(self, execution_id: str) -> Execution:
        return await self._read(execution_id, 0)

    async def wait(self, execution_id: str, timeout: float | None = None) -> Execution:
        """The execution once it has ended. `TimeoutError` leaves it running."""
        execution = await self._follow(execution_id, timeout)
        if not execution.ended:
            raise TimeoutError(f"{execution_id} is still {execution.status} after {timeout} s")
        return execution

    async def stream(self, execution_id: str) -> AsyncGenerator[Output | Progress | Execution, None]:
        """Output from the start, progress, and changes of status. The ended execution comes last."""
        async with aclosing(self._connection.events(route(_EXECUTION + "/events", execution_id))) as events:
            async for name, data in events:
                if name in ("stdout", "stderr"):
                    yield Output.of(data, stream=name)
                elif name == "progress":
                    yield Progress.of(data)
                elif name == "status":
                    yield (execution := Execution.of(data))
                    if execution.ended:
                        return

    async def cancel(self, execution_id: str) -> Execution:
        """Stop a call, keeping its output so far. One that has ended is left as it is."""
        return Execution.of(await self._connection.json("POST", route(_EXECUTION + "/cancel", execution_id)))

    async def list_executions(
        self,
        *,
        status: Status | None = None,
        tool: str | None = None,
        user_id: str | None = None,
        workspace_id: str | None = None,
        label: str | None = None,
        limit: int | None = 50,
    ) -> list[Execution]:
        """Newest first. An admin sees the whole organisation's."""
        filters = present(status=status, tool=tool, user_id=user_id, workspace_id=workspace_id, label=label)
        return [
            Execution.of(each)
            for each in await self._connection.pages("/api/v1/executions", limit, **filters)
        ]

    def _chosen(self, options: Mapping[str, Any], kind: type = CallOptions) -> Json:
        return self._defaults | checked(options, kind)

    async def _post(self, path: str, tool: str, args: Mapping[str, Any] | None, chosen: Json) -> Any:
        body = {"tool": tool, "args": dict(args or {}), "tool_context": dict(chosen.get("tool_context", {}))}
        body |= {name: chosen[name] for name in _IN_BODY if name in chosen}
        return await self._connection.keyed(path, body, chosen.get("idempotency_key"))

    async def _approved(self, held: Mapping[str, Any], chosen: Json) -> Execution:
        """The end of a call that policy holds, if the caller will wait for the decision."""
        required = ApprovalRequired(held["approval_id"], held["execution_id"])
        if not (patience := chosen.get("wait_for_approval")):
            raise required
        log.warning("Waiting for approval %s", required.approval_id)
        execution = await self._follow(required.execution_id, None if patience is True else patience)
        if execution.status == "pending_approval":
            raise required
        return execution if execution.ended else await self.wait(execution.id)

    async def _follow(self, execution_id: str, seconds: float | None) -> Execution:
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while True:
            execution = await self._read(execution_id, min(max(deadline - time.monotonic(), 0), POLL_SECONDS))
            if execution.ended or time.monotonic() >= deadline:
                return execution

    async def _read(self, execution_id: str, seconds: float) -> Execution:
        path = route(_EXECUTION, execution_id)
        return Execution.of(await self._connection.json("GET", path, query={"wait": round(seconds, 3)}))


def present(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def result_of(reply: Reply) -> Any:
    """For methods whose return value has no place for a notice."""
    if reply.success and reply.notice:
        log.warning("%s", reply.notice)
    return reply.unwrap()


def _program_result(reply: Reply) -> ProgramResult:
    result = reply.unwrap()
    artifacts = [StoredFile.of(each) for each in result.get("artifacts", ())]
    return ProgramResult.of(result, artifacts=artifacts, notice=reply.notice, execution_id=reply.execution_id)
