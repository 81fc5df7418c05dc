"""Approvals on each database, with no processes."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.web.sites import Answer
from toolbelt.errors import Conflict, OverCap
from toolbelt.identity import Caller, Role
from toolbelt.policy import webhook
from toolbelt.policy.engine import Decision
from toolbelt.policy.service import Policies
from toolbelt.store import approvals, audit_trail, executions, webhooks
from toolbelt.store import policies as stored
from toolbelt.store.approvals import State
from toolbelt.store.audit_trail import Filter, Position
from toolbelt.tools.native import find_native

ADMIN = Caller("key", "org", Role.ADMIN)


def ask(policies, arguments="{}"):
    names = dict.fromkeys(["user_id", "workspace_id", "workspace_key", "key_id", "status"], "x")
    execution = executions.Execution(
        id=executions.new_id(),
        organization_id="org",
        tool="echo",
        address="echo",
        arguments=arguments,
        place="api",
        timeout_seconds=1,
        created_at=1,
        start_by=1,
        **names,
    )
    return policies.ask(execution, find_native("echo"), {}, Decision("ask", {"action": "ask"}))


async def test_racing_requests_make_one_approval_and_racing_decisions_one_move(installation):
    database, policies = installation.database, Policies(installation)
    [approval_id] = {each.approval_id for each in await asyncio.gather(*(ask(policies) for _ in range(6)))}
    assert len(await database.read(approvals.page, "org", State.PENDING, None, 10)) == 1
    assert await database.read(approvals.overdue) == []

    await database.run(webhooks.schedule, "org", approval_id, ["operator"])
    [delivery] = await database.read(webhooks.due, 10)
    assert sum(await asyncio.gather(*(database.run(webhooks.claim, delivery, 30) for _ in range(4)))) == 1

    async def decide(decision):
        with suppress(Conflict):
            return await database.run(approvals.decide, ADMIN, approval_id, decision, None)

    moves = await asyncio.gather(*map(decide, [State.APPROVED, State.DENIED] * 3))
    assert len([move for move in moves if move]) == 1
    (decided, call), _ = await database.read(audit_trail.page, "org", Filter(), Position(), 10)
    assert (decided.action, call.details["status"]) in [
        ("approval.approve", "queued"),
        ("approval.deny", "denied"),
    ]


async def test_pending_approvals_are_capped(installation, monkeypatch):
    monkeypatch.setenv("TOOLBELT_MAX_QUEUED_CALLS", "1")
    policies = Policies(installation)
    assert (await ask(policies)).id == (await ask(policies)).id
    with pytest.raises(OverCap):
        await ask(policies, '{"a": 1}')


async def test_a_failing_webhook_is_given_up_after_its_last_retry(installation, site, monkeypatch):
    monkeypatch.setenv("TOOLBELT_TRUSTED_HOSTS", "127.0.0.1")
    monkeypatch.setattr(webhook, "RETRY_SECONDS", (0, 0))
    site.seen.clear()
    site.routes["/down"] = Answer(status=503)
    encrypted = installation.cipher.encrypt(json.dumps({"url": f"{site.url}/down", "secret": "whsec_YWJj"}))
    await installation.database.run(stored.put, ADMIN, [], encrypted, None)
    await ask(Policies(installation))
    for _ in range(5):
        await webhook.deliver_due(installation)
    assert len(site.seen_at("/down")) == 3
