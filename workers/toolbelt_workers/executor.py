"""What a worker does with one message: lease, claim, run, record."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import structlog

from toolbelt.caps import CallCaps
from toolbelt.errors import NotFound, ToolbeltError, ToolError, Unavailable
from toolbelt.installation import Installation
from toolbelt.policy.gates import StaleApproval
from toolbelt.policy.service import policies
from toolbelt.queue.connection import RETRY_SECONDS, Redis
from toolbelt.queue.events import EventStreams
from toolbelt.queue.notices import Notices, Topic
from toolbelt.queue.queues import Queues
from toolbelt.registry.service import catalog
from toolbelt.service_call import call_for, failure, settle
from toolbelt.store import executions, lifecycle, organizations, workspaces
from toolbelt.store.batch import UNREACHABLE, Link
from toolbelt.store.executions import Execution, Status
from toolbelt.store.lifecycle import Routed
from toolbelt.tools.call import Call, Handoff, Outcome
from toolbelt.tools.definition import Place, Tool
from toolbelt.tools.native import native_tools
from toolbelt_workers.backends import WorkerBackends
from toolbelt_workers.live import LiveOutput

if TYPE_CHECKING:
    from toolbelt_workers.holdings import Holding, Holdings

T = TypeVar("T")

UNHELD_RETRY_SECONDS = 0.05
STOPPED = "The worker stopped during this call. It may have had effects, so it was not run again"

log = structlog.get_logger()


class Executor:
    def __init__(self, installation: Installation, worker_id: str, holdings: "Holdings") -> None:
        self.calls: dict[str, Call] = {}
        self._installation = installation
        self._worker_id = worker_id
        self._holdings = holdings
        self._database = installation.database
        self._catalog = installation.part(catalog)
        self._policies = installation.part(policies)
        self._queues = installation.part(Queues)
        self._streams = installation.part(EventStreams)
        self._notices = installation.part(Notices)
        self._notices.listen(Topic.CANCEL, on_notice=self.cancel)
        self._max_running = CallCaps().max_running_calls
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._redelivered: set[str] = set()
        self._crowded: set[str] = set()
        """Organisations with calls that were refused here at the running cap, and may still be waiting."""
        self._abandoning = False

    def start(self, execution_id: str, place: str, workspace_key: str, on_done: Callable[[], None]) -> None:
        if execution_id in self._tasks:
            # Its turn may have come while the first message was being refused.
            self._redelivered.add(execution_id)
            on_done()
        else:
            self._tasks[execution_id] = asyncio.create_task(
                self._handle(execution_id, place, workspace_key, on_done)
            )

    def cancel(self, execution_id: str) -> None:
        if call := self.calls.get(execution_id):
            call.cancel()

    async def idle(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks.values())

    async def abandon(self) -> None:
        self._abandoning = True
        for call in self.calls.values():
            call.cancel()
        await self.idle()

    async def _handle(self, execution_id: str, place: str, key: str, on_done: Callable[[], None]) -> None:
        structlog.contextvars.bind_contextvars(execution_id=execution_id)
        try:
            if place != Place.SANDBOX:
                await self._claim_and_run(execution_id, place, None)
            elif holding := self._holdings.get(key) or await self._lease(execution_id):
                with holding:
                    await self._claim_and_run(execution_id, place, holding)
            if execution_id in self._redelivered:
                await self._forward(execution_id)
        except Unavailable as error:
            log.warning("left_to_the_sweeper", error=error.message)
        except Exception:
            log.exception("worker_fault")
        finally:
            del self._tasks[execution_id]
            self._redelivered.discard(execution_id)
            on_done()

    async def _lease(self, execution_id: str) -> "Holding | None":
        execution = await self._database.peek(executions.get, execution_id)
        if not execution or execution.status != Status.QUEUED:
            return None
        try:
            if holding := await self._holdings.lease(execution.owner):
                return holding
        except Unavailable:
            raise
        except ToolbeltError as error:
            await self._record(execution, failure(error), None)
            return None
        if await self._database.peek(workspaces.holder, execution.workspace_key) in (None, self._worker_id):
            await asyncio.sleep(UNHELD_RETRY_SECONDS)
        self._redelivered.add(execution_id)
        return None

    async def _forward(self, execution_id: str) -> None:
        execution = await self._database.peek(executions.get, execution_id)
        if execution and execution.status == Status.QUEUED:
            self._queues.enqueue(await self._database.peek(lifecycle.route, execution))

    async def _claim_and_run(self, execution_id: str, place: str, holding: "Holding | None") -> None:
        execution, revision = await self._insist(
            lambda: self._database.step(self._claim, execution_id, place)
        )
        if not execution:
            if crowded := await self._database.peek(lifecycle.crowded_out, execution_id, self._max_running):
                self._crowded.add(crowded)
            return
        if execution.detached or execution.approval_id:
            self._notices.publish(Topic.CHANGED, execution_id)
        backends = WorkerBackends(self._installation)
        call = self.calls[execution_id] = call_for(execution, revision, backends)
        call.events = live = LiveOutput(self._streams, execution)
        if self._abandoning or execution.cancel_requested:
            call.cancel()
        try:
            outcome = await settle(self._run(execution, call, backends, holding))
        except Handoff as handoff:
            if await self._requeue(execution, (handoff.place, handoff.staged)):
                return
            outcome = lifecycle.CANCELLED
        finally:
            del self.calls[execution_id]
            if live.close():
                await self._installation.part(Redis).flushed()
        if self._abandoning and outcome.error_code == "cancelled":
            if execution.repeatable and await self._requeue(execution, None):
                return
            outcome = Outcome(outcome.result, STOPPED, "worker_lost")
        opened = hasattr(backends, "workspace")
        await self._record(execution, outcome, backends.workspace.shell_directories if opened else None)

    def _claim(self, link: Link, execution_id: str, place: str) -> tuple[Execution | None, int]:
        execution = lifecycle.claim(link, execution_id, place, self._worker_id, self._max_running)
        return execution, organizations.revision(link, execution.organization_id) if execution else 0

    async def _run(
        self, execution: Execution, call: Call, backends: WorkerBackends, holding: "Holding | None"
    ) -> Outcome:
        try:
            tool = await self._tool(execution, call)
            arguments = tool.parse(json.loads(execution.arguments))
        except (ToolError, NotFound) as error:
            raise StaleApproval(error.message) if execution.approval_id else error from None
        call.gate = await self._insist(lambda: self._policies.gate(execution, call.revision, tool, arguments))
        if execution.context:
            call.context = json.loads(self._installation.cipher.decrypt(execution.context))
        if holding:
            backends.holding = holding
            # The operations on a whole workspace must work when its files cannot be brought here.
            if not tool.id.startswith("workspace."):
                backends.workspace = await holding.open(call)
        return await call.perform(tool, arguments)

    async def _tool(self, execution: Execution, call: Call) -> Tool[Any, Any]:
        if native := native_tools().get(execution.address):
            return native
        if tool := await self._insist(lambda: self._catalog.resolve(call.scope, execution.address)):
            return tool
        raise ToolError("unknown_tool", f"The tool '{execution.tool}' was removed before this call started")

    async def _requeue(self, execution: Execution, handoff: tuple[Place, str] | None) -> bool:
        queued = await self._insist(
            lambda: self._database.step(lifecycle.requeue, execution, handoff=handoff)
        )
        self._redelivered.add(execution.id)
        return queued is not None

    async def _record(
        self, execution: Execution, outcome: Outcome, directories: dict[str, str] | None
    ) -> None:
        def record(link: Link) -> list[Routed]:
            if lifecycle.end(link, execution, outcome) and directories is not None:
                workspaces.set_shell_directories(link, execution.workspace_key, json.dumps(directories))
            crowded = execution.organization_id in self._crowded
            return lifecycle.successors(link, execution, self._max_running, crowded)

        successors = await self._insist(lambda: self._database.step(record))
        self._notices.publish(Topic.CHANGED, execution.id)
        if not successors:
            self._crowded.discard(execution.organization_id)
        for routed in successors:
            self._queues.enqueue(routed)
        # After the notice has left, so the caller does not wait for the log.
        await asyncio.sleep(0)
        log.info("execution_ended", tool=execution.tool, outcome=outcome.error_code or "succeeded")

    async def _insist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Wait out an outage of the database. Giving up would strand a call that may be marked as ours."""
        while True:
            try:
                return await attempt()
            except Unavailable as error:
                if self._abandoning or error.message != UNREACHABLE:
                    raise
                await asyncio.sleep(RETRY_SECONDS)
