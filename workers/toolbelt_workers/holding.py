"""One workspace that this worker holds the lease on."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from docker.errors import DockerException

from toolbelt.errors import ToolError, Unavailable
from toolbelt.identity import Owner
from toolbelt.periodic import logged
from toolbelt.queue.connection import RETRY_SECONDS
from toolbelt.queue.sweeper import Sweeper
from toolbelt.sandbox import engine_status
from toolbelt.sandbox.workspace import Workspace
from toolbelt.store import leases, snapshots, workspace_data
from toolbelt.store.leases import LeaseLost
from toolbelt.store.snapshots import Kind
from toolbelt.store.workspaces import WorkspaceRow
from toolbelt.tools.call import Call, Handoff
from toolbelt.tools.definition import Place
from toolbelt_workers.patience import PATIENCE, Patience
from toolbelt_workers.residence import Residence
from toolbelt_workers.site import Site

T = TypeVar("T")

REST_PER_SAVE = 5
"""A large workspace rests for this many times as long as its last save took."""


class Holding:
    def __init__(self, site: Site, row: WorkspaceRow, on_gone: Callable[["Holding"], None]) -> None:
        self.key = row.key
        self.pins = 0
        self.used_at = time.monotonic()
        self._rest_seconds = site.settings.save_seconds
        self.save_at = self.used_at + self._rest_seconds
        self.closing = False
        """No call may start here any more."""
        self.gone = asyncio.Event()
        self._site = site
        self._on_gone = on_gone
        self._residence = Residence(site, row)
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._told: list[str] = []
        """The calls that were given the row's notice."""

    def __enter__(self) -> None:
        self.pins += 1

    def __exit__(self, *_: object) -> None:
        self.pins -= 1
        self.used_at = time.monotonic()
        self.save_at = min(self.save_at, self.used_at + self._rest_seconds)

    @property
    def started(self) -> bool:
        return self._residence.workspace is not None

    @property
    def notice(self) -> str | None:
        return self._residence.row.notice

    async def open(self, call: Call) -> Workspace:
        workspace = self._residence.warm
        if not workspace or self.closing:
            workspace = await self._for_call(self._residence.ensure)
        if self._told:
            await self.confirm_notice()
        if notice := self.notice:
            call.notices.append(notice)
            self._told.append(call.id)
        return workspace

    async def confirm_notice(self) -> None:
        """A notice is repeated until a recorded result has it, since a call can die with its worker."""
        residence = self._residence
        if self._told and (notice := residence.row.notice):
            told = await self._site.commit(leases.clear_notice, residence.lease, notice, self._told[-200:])
            if told and residence.row.notice == notice:
                residence.row.notice, self._told = None, []

    async def save_in_passing(self) -> None:
        """Look less and less often at a workspace that is neither called nor changing."""
        self.save_at, started_at, changed = float("inf"), time.monotonic(), True
        with logged("workspace_not_saved", workspace_key=self.key):
            # Two turns, so that a call that waits for the start does not wait for the save too.
            await self._alone(self._residence.ensure)
            changed = await self._alone(self._residence.save)
        now = time.monotonic()
        self._rest_seconds = max(self._site.settings.save_seconds, (now - started_at) * REST_PER_SAVE)
        self.save_at = now + max(self._rest_seconds, 0 if changed else now - self.used_at)

    async def save(self) -> None:
        await self._for_call(self._residence.save_in_place)

    async def snapshot(self) -> str:
        async def take() -> str:
            await self._residence.save(Kind.REQUESTED)
            return str(self._residence.row.save_id)

        return await self._for_call(take)

    async def restore(self, snapshot_id: str) -> None:
        await self._site.database.run(snapshots.find, self.key, snapshot_id)
        await self._for_call(lambda: self._residence.restore(snapshot_id))

    async def discard(self, snapshot_id: str) -> None:
        await self._site.database.run(snapshots.discard, self.key, snapshot_id)
        await self._residence.remove_unused(snapshot_id)

    async def fork(self, target: Owner) -> None:
        async def copy() -> None:
            await self._residence.save()
            cap = self._site.settings.max_workspaces
            await self._site.database.run(workspace_data.fork, self._residence.lease, target, cap)

        await self._for_call(copy)

    async def delete(self) -> None:
        site, residence = self._site, self._residence

        async def remove() -> None:
            self.closing = True
            try:
                kept = await site.database.read(snapshots.ids, self.key)
                await site.commit(workspace_data.delete, residence.lease)
                await residence.stop()
                await residence.remove_volume(residence.row.volume)
                await residence.remove_unused(*kept, residence.row.save_id)
            finally:
                await self._let_go(saved=False)

        await self._for_call(remove)

    async def release(self) -> None:
        """Stop the sandboxes, save, and give up the lease. Call it only with `closing` set."""
        residence, saved = self._residence, False
        async with self._turn:
            if self.gone.is_set():
                return
            with logged("workspace_not_saved", workspace_key=self.key):
                await self.confirm_notice()
                saved = await residence.save_for_good()
            await self._let_go(saved)

    async def drop(self) -> None:
        """Stop at once, when the lease or the engine is lost or time is up."""
        self.closing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with logged("sandbox_not_removed"):
            await self._residence.stop()
        self._forget()

    async def _for_call(self, work: Callable[[], Awaitable[T]]) -> T:
        """If the lease or the engine is lost first, nothing has changed, and the call is queued again."""
        try:
            return await self._alone(work)
        except (ToolError, Unavailable) as error:
            lost = isinstance(error, LeaseLost | Unavailable)
            if not lost and await engine_status.answers(self._site.containers.client):
                raise
        await asyncio.sleep(RETRY_SECONDS)
        raise Handoff(Place.SANDBOX, "")

    async def _alone(self, work: Callable[[], Awaitable[T]]) -> T:
        """Take a turn. A caller that gives up ends a transfer, but never parts the row from the volume."""
        patience = Patience()

        async def in_turn() -> T:
            async with self._turn:
                if self.closing or patience.exhausted:
                    raise LeaseLost
                PATIENCE.set(patience)
                try:
                    return await work()
                except TimeoutError:
                    raise ToolError("timeout", "Copying the workspace's files took too long") from None
                except (DockerException, OSError) as error:
                    message = f"The workspace's engine failed: {error!r}"
                    raise ToolError("sandbox_unavailable", message) from error

        task = asyncio.create_task(in_turn())
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        try:
            await asyncio.wait([task])
        finally:
            patience.exhaust()
        if task.cancelled():
            raise LeaseLost
        return task.result()

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log the failure that nobody stayed to hear.

    async def _let_go(self, saved: bool) -> None:
        site, residence = self._site, self._residence
        with logged("sandbox_not_removed"):
            await residence.stop()
        await site.commit(leases.release, residence.lease, saved)
        self._forget()
        await site.installation.part(Sweeper).enqueue_workspace(residence.row.owner)

    def _forget(self) -> None:
        if not self.gone.is_set():
            self.gone.set()
            self._on_gone(self)
