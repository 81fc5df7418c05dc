import asyncio
import random
import secrets
import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from toolbelt.errors import OverCap, SetupError
from toolbelt.installation import Installation
from toolbelt.store import executions, lifecycle, schema
from toolbelt.store.executions import Execution
from toolbelt.store.prepared import Prepared
from toolbelt.store.workers import WorkerRow
from toolbelt.tools.call import Outcome


def queued(**fields):
    now = time.time()
    names = ("organization_id", "user_id", "workspace_id", "workspace_key", "key_id", "tool", "address")
    defaults = dict.fromkeys(names, "x") | {"arguments": "{}", "status": "queued", "place": "network"}
    times = {"timeout_seconds": 30, "created_at": now, "start_by": now + 600}
    return Execution(id=executions.new_id(), **defaults | times | fields)


@pytest.fixture
def database(installation):
    required = {
        name: field.annotation() for name, field in WorkerRow.model_fields.items() if field.is_required()
    }
    with installation.database.transaction() as session:
        session.add_all(WorkerRow(**required | {"id": name}) for name in "ab")
    return installation.database


@pytest.mark.parametrize("seed", range(3))
async def test_any_order_of_moves_runs_each_call_once_in_lane_order_and_under_the_cap(database, seed):
    choose, cap = random.Random(seed), 3
    waiting, active, everything = [], {}, []
    for _ in range(250):
        move = choose.choice(["add", "claim", "claim", "claim", "end", "cancel"])
        if move == "add" or not everything:
            waiting.append(
                await database.step(lifecycle.add, queued(lane=choose.choice(["", "p", "q"])), 999)
            )
            everything.append(waiting[-1])
            continue
        target = choose.choice(
            choose.choice([everything, waiting or everything, [*active.values()] or everything])
        )
        if move == "claim" and target.id not in active:
            ahead = [*active.values(), *waiting[: waiting.index(target)]] if target in waiting else None
            expected = ahead is not None and len(active) < cap
            expected = expected and not (target.lane and any(other.lane == target.lane for other in ahead))
            claims = [database.step(lifecycle.claim, target.id, "network", worker, cap) for worker in "ab"]
            won = [claimed for claimed in await asyncio.gather(*claims) if claimed]
            assert len(won) == expected
            if won:
                waiting.remove(target)
                active[target.id] = won[0]
        elif move == "end" and target.id in active:
            execution = active.pop(target.id)
            assert await database.step(lifecycle.end, execution, Outcome(1))
            assert not await database.step(lifecycle.end, execution, Outcome(2))
        elif move == "cancel" and target in waiting:
            assert (await database.step(lifecycle.cancel, target.id)).status == "cancelled"
            waiting.remove(target)


async def test_a_call_is_not_claimed_late_by_an_unknown_worker_or_without_the_lease(database):
    for fields, worker in [({"start_by": 1}, "a"), ({}, "buried"), ({"place": "sandbox"}, "a")]:
        execution = await database.step(lifecycle.add, queued(**fields), 9)
        assert await database.step(lifecycle.claim, execution.id, execution.place, worker, 9) is None


async def test_every_place_under_the_running_cap_is_refilled_when_calls_end_together(database):
    calls = [await database.step(lifecycle.add, queued(), 9) for _ in range(5)]
    claims = [await database.step(lifecycle.claim, call.id, "network", "a", 2) for call in calls]
    assert await database.peek(lifecycle.crowded_out, calls[2].id, 2) == "x"
    for claimed in claims[:2]:
        await database.step(lifecycle.end, claimed, Outcome(1))
    following = await database.peek(lifecycle.successors, claims[1], 2, crowded=True)
    assert [routed.execution.id for routed in following] == [call.id for call in calls[2:4]]
    assert await database.peek(lifecycle.crowded_out, calls[2].id, 2) is None


async def test_an_ending_keeps_nul_and_erases_the_context(database):
    execution = await database.step(lifecycle.add, queued(context="sealed"), 9)
    await database.run(lifecycle.end, execution, Outcome({"stdout": "a\0b"}, "bad \0 \ud800", "timeout"))
    stored = await database.peek(executions.get, execution.id)
    assert (stored.output, stored.context, stored.status) == ({"stdout": "a\0b"}, None, "failed")


async def test_one_failure_in_a_batch_loses_no_other_write(database):
    def broken(link):
        lifecycle.add(link, queued(label="rolled back"), 9)
        raise OverCap("full")

    steps = [database.step(lifecycle.add, queued(label="kept"), 9) for _ in range(2)]
    results = await asyncio.gather(steps[0], database.step(broken), steps[1], return_exceptions=True)
    assert isinstance(results[1], OverCap)
    assert await database.peek(Prepared("SELECT label FROM executions")) == [("kept",), ("kept",)]


def test_the_migrations_build_the_tables_that_the_models_describe(installation):
    with installation.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata()) == []


def test_a_process_with_other_keys_or_another_schema_refuses_to_start(installation):
    def start(new_operator_key=False, **changes):
        settings = installation.settings.model_copy(update=changes)
        Installation(settings, new_operator_key=new_operator_key).database.close()

    other = secrets.token_hex(16)
    with pytest.raises(SetupError, match="TOOLBELT_SECRET_KEYS"):
        start(secret_keys=[other])
    with pytest.raises(SetupError, match="TOOLBELT_OPERATOR_KEY"):
        start(operator_key=other)
    start(operator_key=other, new_operator_key=True, secret_keys=[other, *installation.settings.secret_keys])
    with installation.database.transaction() as session:
        Prepared("UPDATE alembic_version SET version_num = '9999'")(session)
    with pytest.raises(SetupError, match="Upgrade Toolbelt"):
        start()
