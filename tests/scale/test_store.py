"""Leases, saves, burial and retention, on both databases and with no processes."""

import asyncio
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import update

from toolbelt.errors import OverCap
from toolbelt.identity import Owner
from toolbelt.queue.sweeper import BLIND_SECONDS, Witness
from toolbelt.store import executions, leases, lifecycle, recovery, retention, snapshots, workers, workspaces
from toolbelt.store.executions import Execution, ExecutionRow
from toolbelt.store.leases import Applicant, Lease, LeaseLost
from toolbelt.store.snapshots import SnapshotRow
from toolbelt.store.workers import LEASE_SECONDS, WorkerRow
from toolbelt.tools.call import Outcome

OWNER = Owner("org", "user")
KEY = OWNER.workspace_key


@pytest.fixture
def run(installation):
    return installation.database.run


async def join(run, worker_id, engine_id, state="ready", **fields):
    fields = {"engine_id": engine_id, "state": state, "max_workspaces": 1, **fields}
    await run(workers.join, WorkerRow(id=worker_id, heartbeat_at=0, **fields))
    return Applicant(
        worker_id, engine_id, has_room=True, can_make_room=True, max_workspaces=10, wait_seconds=60
    )


async def settle_in(run, applicant):
    assert await run(leases.acquire, OWNER, applicant)
    lease = Lease(KEY, applicant.worker_id)
    await run(snapshots.attach, lease, None, None, volume="volume", engine_id=applicant.engine_id)
    return lease


async def save(run, lease, cap_bytes=100, **fields):
    snapshot = SnapshotRow(organization_id="org", workspace_key=KEY, size_bytes=60, **fields)
    await run(snapshots.publish, lease, snapshot, "marker", cap_bytes)
    return snapshot.id


async def accept(run, worker_id=None, **fields):
    now = time.time()
    fixed = dict.fromkeys(("user_id", "workspace_id", "key_id", "tool", "address", "arguments"), "x")
    defaults = {"organization_id": "org", "workspace_key": KEY, "status": "queued", "place": "network"}
    times = {"timeout_seconds": 30, "created_at": now, "start_by": now + 30}
    execution = Execution(id=executions.new_id(), **fixed | defaults | times | fields)
    await run(lifecycle.add, execution, 100)
    if worker_id:
        assert await run(lifecycle.claim, execution.id, execution.place, worker_id, 100)
    return execution.id


async def state_of(run, execution_id):
    execution = await run(executions.get, execution_id)
    return execution and (execution.error_code or execution.status)


async def test_of_many_workers_that_apply_at_once_one_gets_the_lease(run):
    applicants = [await join(run, f"w{number}", "engine") for number in range(6)]
    rows = await asyncio.gather(*(run(leases.acquire, OWNER, each) for each in applicants))
    assert [row.worker_id for row in rows if row] == [await run(workspaces.holder, KEY)]


async def test_workspaces_made_at_once_stop_at_the_cap(run):
    applicants = [(await join(run, f"w{number}", "e"))._replace(max_workspaces=3) for number in range(6)]
    made = (run(leases.acquire, Owner("org", "user", each.worker_id), each) for each in applicants)
    results = await asyncio.gather(*made, return_exceptions=True)
    assert sum(isinstance(result, OverCap) for result in results) == 3


async def test_a_buried_worker_can_neither_beat_nor_lease_nor_save(run):
    applicant = await join(run, "a", "engine")
    lease = await settle_in(run, applicant)
    await run(recovery.bury, "a")
    assert not await run(workers.beat, "a", workers.State.READY, running=0, workspaces=0, pool=0)
    assert not await run(leases.acquire, OWNER, applicant)
    with pytest.raises(LeaseLost):
        await save(run, lease)


async def test_a_worker_that_beat_since_it_was_judged_is_not_buried(run):
    await join(run, "a", "engine")
    judged_at = (await run(workers.heartbeats))[1]["a"]
    await run(workers.beat, "a", workers.State.READY, running=0, workspaces=0, pool=0)
    assert await run(recovery.bury, "a", judged_at) is None
    assert await run(recovery.bury, "a", (await run(workers.heartbeats))[1]["a"]) == []


async def test_unsaved_files_go_to_a_worker_on_their_engine_even_a_full_one(run):
    await settle_in(run, await join(run, "dead", "one"))
    await join(run, "near", "one", workspaces=1)
    far = await join(run, "far", "two")
    await run(recovery.bury, "dead")
    assert not await run(leases.acquire, OWNER, far._replace(wait_seconds=0))
    assert await run(workspaces.holder, KEY) == "near"


async def test_unsaved_files_wait_for_a_worker_to_return_to_their_engine_but_not_for_ever(run):
    await settle_in(run, await join(run, "dead", "one"))
    far = await join(run, "far", "two")
    await run(recovery.bury, "dead")
    assert not await run(leases.acquire, OWNER, far)
    assert await run(leases.acquire, OWNER, far._replace(wait_seconds=0))


async def test_a_full_worker_takes_a_new_workspace_only_if_no_other_has_room(run):
    full = (await join(run, "full", "one", workspaces=1))._replace(has_room=False)
    await join(run, "roomy", "two")
    assert not await run(leases.acquire, OWNER, full)
    await run(workers.beat, "roomy", workers.State.READY, running=0, workspaces=1, pool=0)
    assert not await run(leases.acquire, OWNER, full._replace(can_make_room=False))
    assert await run(leases.acquire, OWNER, full)


async def test_saved_files_move_at_once(run):
    lease = await settle_in(run, await join(run, "leaving", "one", "draining"))
    await run(leases.release, lease, True)
    assert await run(leases.acquire, OWNER, await join(run, "far", "two"))


async def test_only_the_latest_automatic_save_and_requested_snapshots_are_kept(run):
    lease = await settle_in(run, await join(run, "a", "one"))
    first, _, third = await save(run, lease), await save(run, lease, kind="requested"), await save(run, lease)
    unfinished = SnapshotRow(organization_id="org", workspace_key=KEY, worker_id="a")
    await run(snapshots.begin, unfinished)
    assert await run(snapshots.unused) == [first]
    await run(recovery.bury, "a")
    assert set(await run(snapshots.unused)) == {first, unfinished.id}
    assert (await run(workspaces.get, KEY)).save_id == third


async def test_the_cap_on_stored_bytes_refuses_a_snapshot_but_never_a_save(run):
    lease = await settle_in(run, await join(run, "a", "one"))
    await save(run, lease, 120, kind="requested")
    with pytest.raises(OverCap, match="TOOLBELT_MAX_STORED_MB"):
        await save(run, lease, 119, kind="requested")
    await save(run, lease, 120, kind="requested")
    await save(run, lease, 1)


async def test_burial_repeats_only_what_is_safe_and_at_most_three_times(run):
    await join(run, "w1", None)
    await join(run, "other", None)
    unsafe, elsewhere = await accept(run, "w1"), await accept(run, "other")
    safe, cancelled = await accept(run, "w1", repeatable=True), await accept(run, "w1", repeatable=True)
    await run(lifecycle.cancel, cancelled)
    assert set(await run(recovery.bury, "w1")) == {unsafe, safe, cancelled}
    states = [await state_of(run, each) for each in (unsafe, safe, cancelled, elsewhere)]
    assert states == ["worker_lost", "queued", "cancelled", "running"]

    for worker_id, state in (("w2", "queued"), ("w3", "worker_lost")):
        await join(run, worker_id, None)
        await run(lifecycle.claim, safe, "network", worker_id, 100)
        await run(recovery.bury, worker_id)
        assert await state_of(run, safe) == state


async def test_calls_past_their_deadline_or_left_by_an_api_are_ended(run):
    now = time.time()
    late, held = await accept(run, start_by=now), await accept(run, start_by=now, status="pending_approval")
    left, answering = [await accept(run, status="running", started_at=now - age) for age in (91, 89)]
    assert set(await run(recovery.settle_overdue)) == {late, left}
    states = [await state_of(run, each) for each in (late, held, left, answering)]
    assert states == ["not_started", "pending_approval", "worker_lost", "running"]
    assert not await run(recovery.any_overdue)


async def test_only_calls_that_could_be_claimed_are_due_and_the_most_urgent_first(run):
    await settle_in(run, await join(run, "a", "one"))
    head, _ = await accept(run, lane="l", place="sandbox"), await accept(run, lane="l", place="sandbox")
    urgent = await accept(run, start_by=time.time() + 5)
    await accept(run, "a", organization_id="capped")
    await accept(run, organization_id="capped")
    due = await run(recovery.due, 1, time.time(), 10)
    assert [(each.execution.id, each.holder) for each in due] == [(urgent, None), (head, "a")]


async def test_retention_removes_only_executions_that_finished_long_ago(run):
    waiting, old, recent = [await accept(run) for _ in range(3)]
    for execution_id in (old, recent):
        await run(lifecycle.end, await run(executions.get, execution_id), Outcome())
    await run(lambda session: session.exec(update(ExecutionRow).filter_by(id=old).values(finished_at=1)))
    assert await run(retention.remove_finished, time.time() - 60, 1) == 1
    assert await run(retention.remove_finished, time.time() - 60, 1) == 0
    assert [await state_of(run, each) for each in (waiting, old, recent)] == ["queued", None, "succeeded"]


@given(st.lists(st.tuples(st.floats(-3600, 3600), st.integers(0, 9)), max_size=10))
def test_no_outage_or_step_of_the_clock_kills_a_worker_that_beats_again_within_a_lease(gaps):
    witness, now = Witness(), 100_000.0
    for gap_seconds, looks_before_a_beat in gaps:
        assert not witness.dead(now, {"worker": now})
        beat_at, now = now, now + gap_seconds
        if abs(gap_seconds) > BLIND_SECONDS:
            for _ in range(looks_before_a_beat):
                assert not witness.dead(now, {"worker": beat_at})
                now += 0.5


def test_a_silent_worker_is_dead_after_one_lease():
    witness = Witness()
    found = [now / 2 for now in range(20) if witness.dead(now / 2, {"silent": 0, "beating": now // 2})]
    assert found[0] == LEASE_SECONDS + 0.5
