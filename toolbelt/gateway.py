"""The one way in: resolve, validate, judge, record, enqueue, and wait."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from toolbelt.caps import CallCaps
from toolbelt.digest import digest
from toolbelt.errors import BadRequest, NotFound, PolicyDenied, ToolError, Unauthorized, Unavailable
from toolbelt.identity import DEFAULT, MAINTENANCE, Caller, Owner, Role
from toolbelt.installation import Installation
from toolbelt.policy.service import policies
from toolbelt.queue.connection import RETRY_SECONDS
from toolbelt.queue.notices import Notices, Topic, Watch
from toolbelt.queue.queues import Queues
from toolbelt.registry.service import catalog
from toolbelt.request import ExecuteRequest
from toolbelt.service_call import ServiceBackends, call_for, failure, settle
from toolbelt.store import executions, lifecycle, organizations
from toolbelt.store.batch import Link
from toolbelt.store.executions import Execution, Status
from toolbelt.store.lifecycle import Routed
from toolbelt.tools.call import Outcome
from toolbelt.tools.definition import Place, Tool
from toolbelt.tools.scope import Scope

MAINTENANCE_START_SECONDS = 60
MISSING_USER = "Unauthorized: name the end user in the x-allternit-user-id header"


class Gateway:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._database = installation.database
        self._catalog = installation.part(catalog)
        self._policies = installation.part(policies)
        self._queues = installation.part(Queues)
        self._notices = installation.part(Notices)
        self._caps = CallCaps()
        self._finishing: set[asyncio.Task[Execution]] = set()

    async def execute(
        self,
        caller: Caller,
        request: ExecuteRequest,
        tool: Tool[Any, Any] | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Execution:
        """Returns once the call has ended, or is waiting for approval."""
        execution = _draft(caller, request, idempotency_key, detached=False)
        with self._notices.watch(execution.id, Topic.CHANGED) as watch:
            accepted = await self._accept(execution, caller, request, tool)
            if accepted.status == Status.PENDING_APPROVAL:
                return accepted
            if accepted.id == execution.id:
                return await self._follow(accepted, watch, float("inf"))
        return await self.wait(accepted.id, float("inf"))

    async def submit(
        self,
        caller: Caller,
        request: ExecuteRequest,
        tool: Tool[Any, Any] | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Execution:
        """Returns once the call is recorded."""
        return await self._accept(
            _draft(caller, request, idempotency_key, detached=True), caller, request, tool
        )

    async def maintain(self, owner: Owner, operation: str, timeout_seconds: float) -> Execution:
        """Run the operator's own operation on a workspace. No route leads here, and no policy applies."""
        operator = Caller(MAINTENANCE, owner.organization_id, Role.ADMIN, owner.user_id)
        draft = _draft(operator, ExecuteRequest(tool=operation, workspace_id=owner.workspace_id), None, False)
        draft.place, draft.timeout_seconds = Place.SANDBOX.value, timeout_seconds
        draft.start_by += MAINTENANCE_START_SECONDS
        self._queues.enqueue(await self._database.step(_add, draft, sys.maxsize))
        return await self.wait(draft.id, float("inf"))

    async def has_accepted(self, caller: Caller, idempotency_key: str) -> bool:
        """Whether `execute` with this key would be a repeat."""
        key = _scoped(caller, idempotency_key, detached=False)
        return await self._database.peek(executions.by_idempotency_key, key) is not None

    async def find(self, caller: Caller, execution_id: str) -> Execution:
        """An admin sees the organisation's executions, and anyone else only their user's."""
        execution = await self._read(execution_id)
        mine = caller.user_id == execution.user_id and caller.project_id in (None, execution.project_id)
        if execution.organization_id != caller.organization_id or not (mine or caller.oversees):
            raise NotFound("Execution not found")
        return execution

    async def wait(self, execution_id: str, seconds: float) -> Execution:
        with self._notices.watch(execution_id, Topic.CHANGED) as watch:
            return await self._follow(await self._read(execution_id), watch, seconds)

    async def cancel(self, execution_id: str) -> Execution:
        execution = await self._database.step(lifecycle.cancel, execution_id)
        if not execution:
            raise NotFound("Execution not found")
        if execution.ended:
            await self._release(execution)
        else:
            self._notices.publish(Topic.CANCEL, execution_id)
        return execution

    async def dispatch(self, execution: Execution) -> None:
        """Enqueue an execution that has become queued since it was accepted."""
        self._queues.enqueue(await self._database.peek(lifecycle.route, execution))
        self.announce(execution.id)

    def announce(self, execution_id: str) -> None:
        self._notices.publish(Topic.CHANGED, execution_id)

    async def scope(
        self, caller: Caller, project_id: str | None = None, agent_id: str | None = None
    ) -> Scope:
        if caller.project_id and project_id not in (None, caller.project_id):
            raise NotFound("Project not found")
        revision = await self._database.peek(organizations.revision, caller.organization_id)
        return Scope(
            caller.organization_id, revision, caller.user_id, caller.project_id or project_id, agent_id
        )

    async def resolve(self, scope: Scope, name: str) -> Tool[Any, Any]:
        if tool := await self._catalog.resolve(scope, name):
            return tool
        raise ToolError("unknown_tool", f"Unknown tool: '{name}'")

    async def _accept(
        self, execution: Execution, caller: Caller, request: ExecuteRequest, tool: Tool[Any, Any] | None
    ) -> Execution:
        key = execution.idempotency_key
        earlier = await self._database.peek(executions.by_idempotency_key, key) if key else None
        accepted = earlier or await self._admit(execution, caller, request, tool)
        if key and accepted.idempotency_key == key and accepted.request_digest != execution.request_digest:
            raise BadRequest("This Idempotency-Key was already used with a different request")
        return accepted

    async def _admit(
        self, draft: Execution, caller: Caller, request: ExecuteRequest, tool: Tool[Any, Any] | None
    ) -> Execution:
        scope = await self.scope(caller, request.project_id, request.agent_id)
        try:
            tool = tool or await self.resolve(scope, request.tool)
            draft = draft.model_copy(update={"tool": tool.id, "address": tool.address})
            arguments = tool.parse(request.args)
            await tool.admit(arguments, request.tool_context)
            decision = await self._policies.judge(scope.organization_id, scope.revision, tool, arguments)
        except ToolError as error:
            return await self._refuse(draft, error)

        limit = tool.time_limit(arguments, request.timeout)
        place, lane = tool.place(arguments), tool.lane(arguments)
        plan = {
            "revision": scope.revision,
            "rule": decision.rule and json.dumps(decision.rule),
            "place": place.value,
            "lane": f"{draft.workspace_key}:{lane}" if lane else "",
            "repeatable": tool.repeatable(arguments),
            "timeout_seconds": limit,
            "start_by": draft.created_at + (lifecycle.MAX_QUEUE_SECONDS if draft.detached else limit),
        }
        if request.tool_context and (place == Place.NETWORK or decision.action == "ask"):
            plan["context"] = self._installation.cipher.encrypt(json.dumps(request.tool_context))
        execution = draft.model_copy(update=plan)

        if decision.action == "deny":
            return await self._refuse(execution, PolicyDenied())
        if decision.action == "ask":
            execution.status = Status.PENDING_APPROVAL.value
            return await self._policies.ask(execution, tool, arguments, decision)
        if place == Place.API:
            return await self._answer(execution, scope, tool, arguments, request.tool_context)
        routed = await self._database.step(_add, execution, self._caps.max_queued_calls)
        if routed.execution.id == execution.id:
            self._queues.enqueue(routed)
        return routed.execution

    async def _refuse(self, execution: Execution, error: ToolError) -> Execution:
        ending = lifecycle.final_columns(failure(error)) | {"finished_at": time.time(), "context": None}
        return await self._database.step(lifecycle.add, execution.model_copy(update=ending), 0)

    async def _answer(
        self, draft: Execution, scope: Scope, tool: Tool[Any, Any], arguments: Any, context: dict[str, str]
    ) -> Execution:
        running = draft.model_copy(update={"status": Status.RUNNING.value, "started_at": time.time()})
        execution = await self._database.step(lifecycle.add, running, 0)
        if execution.id != draft.id:
            return execution
        call = call_for(execution, scope.revision, ServiceBackends(self._installation))
        call.context = context
        # A caller who leaves must not leave the row running.
        finishing = asyncio.create_task(self._finish(execution, call.perform(tool, arguments)))
        self._finishing.add(finishing)
        finishing.add_done_callback(self._finishing.discard)
        return await asyncio.shield(finishing)

    async def _finish(self, execution: Execution, running: Awaitable[Outcome]) -> Execution:
        """The tool has had its effects, so an outage of the database is waited out."""
        outcome = await settle(running)
        while True:
            with suppress(Unavailable):
                await self._database.step(lifecycle.end, execution, outcome)
                if execution.idempotency_key:
                    self.announce(execution.id)
                return await self._read(execution.id)
            await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self, execution: Execution, watch: Watch, seconds: float) -> Execution:
        """An outage of the database is waited out: the call was accepted, and its caller needs the answer."""
        deadline = time.monotonic() + seconds
        while not execution.ended and (left_seconds := deadline - time.monotonic()) > 0:
            to_start_seconds = execution.start_by - time.time()
            if execution.status == Status.QUEUED:
                left_seconds = min(left_seconds, max(to_start_seconds, 0.05))
            await watch.wait(left_seconds)
            with suppress(Unavailable):
                execution = await self._read(execution.id)
                if execution.status == Status.QUEUED and execution.start_by <= time.time():
                    execution = await self._end(execution, lifecycle.not_started(execution))
        return execution

    async def _end(self, execution: Execution, outcome: Outcome) -> Execution:
        if await self._database.step(lifecycle.end, execution, outcome):
            await self._release(execution)
        return await self._read(execution.id)

    async def _release(self, ended: Execution) -> None:
        self.announce(ended.id)
        for routed in await self._database.peek(lifecycle.successors, ended, self._caps.max_running_calls):
            self._queues.enqueue(routed)

    async def _read(self, execution_id: str) -> Execution:
        if execution_id.isprintable() and (found := await self._database.peek(executions.get, execution_id)):
            return found
        raise NotFound("Execution not found")


def owner_of(caller: Caller, workspace_id: str | None = None) -> Owner:
    if caller.user_id is None:
        raise Unauthorized(MISSING_USER)
    return Owner(caller.organization_id, caller.user_id, workspace_id or DEFAULT)


def _add(link: Link, execution: Execution, max_queued: int) -> Routed:
    return lifecycle.route(link, lifecycle.add(link, execution, max_queued))


def _scoped(caller: Caller, idempotency_key: str, detached: bool) -> str:
    return digest(caller.organization_id, caller.user_id, caller.project_id, detached, idempotency_key)


def _draft(caller: Caller, request: ExecuteRequest, idempotency_key: str | None, detached: bool) -> Execution:
    owner, now = owner_of(caller, request.workspace_id), time.time()
    execution = Execution(
        id=executions.new_id(),
        organization_id=owner.organization_id,
        user_id=owner.user_id,
        workspace_id=owner.workspace_id,
        workspace_key=owner.workspace_key,
        key_id=caller.key_id,
        project_id=caller.project_id or request.project_id,
        agent_id=request.agent_id,
        label=request.label,
        tool=request.tool,
        address=request.tool,
        arguments=_as_json(request.args),
        status=Status.QUEUED.value,
        place=Place.API.value,
        detached=detached,
        timeout_seconds=0,
        created_at=now,
        start_by=now,
    )
    if idempotency_key:
        execution.idempotency_key = _scoped(caller, idempotency_key, detached)
        execution.request_digest = digest(request.model_dump(exclude={"tool_context"}))
    return execution


def _as_json(arguments: dict[str, Any]) -> str:
    """Parsers turn `1e999` into infinity, which JSON cannot spell."""
    try:
        return json.dumps(arguments, allow_nan=False)
    except ValueError:
        raise BadRequest("A number in the arguments is out of range. Send it as a string") from None
