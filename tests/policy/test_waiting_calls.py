"""What becomes of a call when things change while it waits."""

import time

import pytest

from tests.policy.steps import set_rules
from tests.stack import eventually


def queue_behind_a_running_call(caller):
    first = caller.submit("bash", {"command": "until [ -e go ]; do sleep .02; done"})
    eventually(lambda: caller.wait(first, 0)["status"] == "running")
    return caller.submit("bash", {"command": "touch ran"})


def release(admin, waiting):
    admin.result("file.write", path="go", content="")
    code = admin.wait(waiting)["error_code"]
    assert not admin.result("file.exists", path="ran")["exists"]
    return code


@pytest.mark.parametrize(("action", "code"), [("deny", "policy_denied"), ("ask", "approval_required")])
def test_a_new_rule_stops_a_queued_call(user, action, code):
    waiting = queue_behind_a_running_call(user)
    set_rules(user, {"command": "touch *", "action": action})
    assert release(user, waiting) == code


def test_revoking_a_key_stops_its_queued_call_within_a_second(service, user):
    agent = service.user("agent", user.organization_id)
    waiting = queue_behind_a_running_call(agent)
    user.delete(f"/api/v1/admin/keys/{agent.key_id}")
    effective_at = time.time() + 1
    eventually(lambda: time.time() > effective_at)
    assert release(user, waiting) == "key_revoked"


def test_each_request_that_shared_an_approval_can_be_repeated_after_it(user):
    set_rules(user, {"tool": "echo", "action": "ask"})

    def send(key):
        return user.post(
            "/api/v1/tools/execute", json={"tool": "echo"}, headers={"Idempotency-Key": key}
        ).json()

    first, second = send("a"), send("b")
    assert first == second
    user.post(f"/api/v1/beta/approvals/{first['approval_id']}/approve")
    assert user.wait(first["execution_id"])["success"]
    assert [send(key)["execution_id"] for key in "ab"] == [first["execution_id"]] * 2
