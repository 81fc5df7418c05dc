"""Sign-ins and the charts' series, on each database."""

import time

import pytest
from fastapi import Request, Response
from sqlalchemy import insert

from toolbelt.errors import Unauthorized
from toolbelt.identity import Caller, Role
from toolbelt.store import activity, console, keys
from toolbelt.store.executions import ExecutionRow, new_id
from toolbelt_api.sign_ins import SignIns

NOW = 1_800_000_030


def call(at, seconds, organization_id="org", **more):
    names = ["user_id", "workspace_id", "workspace_key", "key_id", "tool", "address", "arguments", "place"]
    times = {"created_at": at, "started_at": at, "finished_at": at + seconds, "start_by": at}
    others = {"status": "succeeded", "approval_id": None, "timeout_seconds": 1}
    return dict.fromkeys(names, "x") | times | others | {"organization_id": organization_id} | more


@pytest.fixture
def store(installation, monkeypatch):
    def add(calls):
        with monkeypatch.context() as patch:
            for row in calls:
                patch.setattr(time, "time_ns", lambda row=row: int(row["created_at"] * 1e9))
                row["id"] = new_id()
        with installation.database.transaction() as session:
            session.exec(insert(ExecutionRow), params=calls)

    return add


async def test_latency_is_of_the_organisations_own_calls_in_each_step(installation, store):
    early = [call(NOW - 7200, 9), *(call(NOW - 120 + n / 10, n / 1000) for n in range(1, 101))]
    uncounted = [call(NOW, 50, "other"), call(NOW, 50, approval_id="a"), call(NOW, 50, started_at=None)]
    store([*early, call(NOW + 0.001, 2), *uncounted, call(NOW, 0, finished_at=None)])
    steps = await installation.database.read(activity.series, "org", 60, NOW)
    assert len(steps) == activity.STEPS
    busy = [step for step in steps if step.latency_median_ms is not None]
    assert busy == [(NOW - 150, 0, 50, 95), (NOW - 30, 0, 2000, 2000)]


async def test_a_busy_step_is_sampled_from_end_to_end(installation, store):
    store([call(NOW + n / 1000, n / 1000, "org" if n % 3 else "other") for n in range(1000)])
    last = (await installation.database.read(activity.series, "org", 60, NOW))[-1]
    assert (last.latency_median_ms, last.latency_p95_ms) == pytest.approx((500, 950), abs=15)


async def test_queue_depth_is_each_steps_peak_and_is_kept_for_a_day(installation, store):
    database = installation.database
    store([call(NOW, 0, name, status="queued", finished_at=None) for name in ("org", "org", "other")])
    assert await database.read(activity.queue_depths) == {"org": 2, "other": 1}
    for at, depth in [(NOW - 60, 3), (NOW - 59, 7), (NOW - 58, 1), (NOW - 40, 5), (NOW, 2)]:
        await database.step(activity.record, {"org": depth, "other": 99}, at)
    steps = await database.read(activity.series, "org", 60, NOW)
    assert [step.queue_depth for step in steps] == [0] * 58 + [7, 2]
    await database.step(activity.record, {}, NOW + activity.KEPT_SECONDS + 60)
    assert not any(step.queue_depth for step in await database.read(activity.series, "org", 60, NOW))


async def test_a_sign_in_gives_its_caller_until_its_key_is_revoked(installation):
    database, operator = installation.database, Caller("operator", "org", Role.ADMIN)
    key = await database.run(
        keys.create, operator, keys.new_key(), {"organization_id": "org", "role": "agent"}
    )
    caller = Caller(key.id, "org", Role.AGENT, "user", "project", bound_to_user=True)
    await database.run(console.sign_in, "digest", caller, time.time() + 60)
    assert await database.peek(console.find, "digest") == caller
    assert await database.read(console.organizations, None, 10) == ["org"]
    await database.run(keys.revoke, operator, key.id)
    assert await database.peek(console.find, "digest") is None


async def test_a_new_operator_key_ends_its_sign_ins(installation):
    def request(headers):
        return Request({"type": "http", "headers": [(k.encode(), v.encode()) for k, v in headers.items()]})

    sign_ins, operator, response = SignIns(installation), Caller("operator", "org", Role.ADMIN), Response()
    token = await sign_ins.begin(operator, request({}), response)
    signed_in = request({"cookie": response.headers["set-cookie"], "x-csrf-token": token})
    assert await sign_ins.caller(signed_in) == operator
    installation.operator_key = "another-operator-key"
    with pytest.raises(Unauthorized):
        await sign_ins.caller(signed_in)
