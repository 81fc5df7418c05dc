import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import standardwebhooks

from tests.policy.steps import approval, approved, ask, decide, set_rules
from tests.stack import eventually
from tests.web.sites import Answer
from toolbelt.store.approvals import LISTED_ARGUMENT_CHARACTERS

ASK_ALL = {"action": "ask"}
ASK_BASH = {"tool": "bash", "action": "ask"}
SECRET = "whsec_c2VjcmV0LWZvci10aGUtd2ViaG9vay10ZXN0cw=="


@pytest.mark.parametrize("prefix", ["/api/v1", "/api"])
def test_the_specified_bodies_are_served_under_both_prefixes(user, prefix):
    set_rules(user, ASK_ALL)
    asked = user.post(f"{prefix}/tools/execute", json={"tool": "time_now"}).json()
    approval_id, execution_id = str(uuid.UUID(asked["approval_id"])), asked.pop("execution_id")
    assert asked == {"status": "approval_required", "approval_id": approval_id, "tool": "time.now"}
    response = user.post(f"{prefix}/beta/approvals/{approval_id}/approve")
    assert response.json() == {"approval_id": approval_id, "status": "approved"}
    assert user.wait(execution_id)["result"]["timestamp"] > 0
    for missing in (f"{uuid.uuid4()}/approve", "a%00b/deny"):
        response = user.post(f"{prefix}/beta/approvals/{missing}")
        assert (response.status_code, response.json()) == (404, {"error": "Approval request not found"})


def test_simultaneous_requests_share_an_approval_and_simultaneous_approvals_run_it_once(service, user):
    agent = service.user("agent", user.organization_id)
    approver = service.user("approver", user.organization_id, "reviewer")
    set_rules(user, ASK_BASH)
    with ThreadPoolExecutor(6) as pool:
        asked, *others = pool.map(lambda _: ask(agent, "bash", {"command": "echo ran >> log"}), range(6))
        assert others == [asked] * 5
        assert decide(agent, asked).status_code == 403
        assert agent.result("file.exists", path="log")["exists"] is False
        assert set(pool.map(lambda _: decide(approver, asked).status_code, range(6))) == {200}
    assert agent.wait(asked["execution_id"])["success"]
    assert decide(approver, asked).status_code == 200
    assert decide(approver, asked, "deny").status_code == 409
    assert agent.result("file.read", path="log")["content"] == "ran\n"
    assert approval(approver, asked)["decided_by"] == {"key_id": approver.key_id, "user_id": "reviewer"}
    assert ask(agent, "bash", {"command": "echo ran >> log"})["approval_id"] != asked["approval_id"]


def test_only_identical_requests_share_an_approval(service, user):
    set_rules(user, ASK_ALL)
    first = ask(user, "echo", {"a": 1, "b": 2})
    assert ask(user, "echo", {"b": 2, "a": 1}) == first
    others = [
        ask(user, "echo", {"a": 1, "b": 3}),
        ask(user, "echo", {"a": 1, "b": 2}, workspace_id="other"),
        ask(service.user("agent", user.organization_id, "other"), "echo", {"a": 1, "b": 2}),
    ]
    assert len({each["approval_id"] for each in [first, *others]}) == 4


def test_an_approval_shows_what_will_run(user):
    user.result("bash", command="cd /tmp")
    set_rules(user, ASK_BASH)
    asked = ask(user, "bash", {"command": "pwd", "timeout": 7}, label="why")
    expected = {
        "status": "pending",
        "tool": "bash",
        "arguments": {"command": "pwd", "timeout": 7},
        "directory": "/tmp",
        "timeout_seconds": 7,
        "user_id": "user",
        "workspace_id": "default",
        "label": "why",
        "rule": ASK_BASH,
        "decided_by": None,
    }
    shown = approval(user, asked)
    assert {key: shown[key] for key in expected} == expected
    assert user.get("/api/v1/beta/approvals").json() == {"data": [shown], "next_cursor": None}
    assert approved(user, asked)["result"]["stdout"] == "/tmp\n"


def test_a_denial_reaches_the_waiting_caller_with_its_reason(user):
    set_rules(user, ASK_ALL)
    asked = ask(user, "echo")
    assert decide(user, asked, "deny", reason="x" * 2001).status_code == 400
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(user.wait, asked["execution_id"])
        assert decide(user, asked, "deny", reason="Use the staging host").json()["status"] == "denied"
    ended = waiting.result()
    assert (ended["status"], ended["error_code"]) == ("denied", "approval_denied")
    assert "Use the staging host" in ended["error"]
    assert (decide(user, asked, "deny").status_code, decide(user, asked).status_code) == (200, 409)
    assert approval(user, asked)["reason"] == "Use the staging host"


def test_cancelling_the_execution_closes_its_approval(user):
    set_rules(user, ASK_ALL)
    asked = ask(user, "echo")
    user.post(f"/api/v1/executions/{asked['execution_id']}/cancel")
    assert approval(user, asked)["status"] == "cancelled"
    assert decide(user, asked).status_code == 409
    assert user.get("/api/v1/beta/approvals?status=pending").json()["data"] == []
    assert ask(user, "echo")["approval_id"] != asked["approval_id"]


def test_approvals_are_paged_and_long_arguments_are_read_one_at_a_time(user):
    set_rules(user, ASK_ALL)
    arguments = [{"n": 0}, {"n": 1}, {"n": "x" * LISTED_ARGUMENT_CHARACTERS}]
    asked = [ask(user, "echo", each) for each in arguments]
    first = user.get("/api/v1/beta/approvals?limit=2").json()
    second = user.get(f"/api/v1/beta/approvals?limit=2&cursor={first['next_cursor']}").json()
    assert [each["arguments"] for each in first["data"] + second["data"]] == [None, {"n": 1}, {"n": 0}]
    assert second["next_cursor"] is None
    assert approval(user, asked[2])["arguments"] == arguments[2]


def test_an_approval_is_stale_once_the_key_is_revoked(service, user):
    agent = service.user("agent", user.organization_id)
    set_rules(user, ASK_ALL)
    asked = ask(agent, "echo")
    user.delete(f"/api/v1/admin/keys/{agent.key_id}")
    assert approved(user, asked)["error_code"] == "stale_approval"


def test_an_approval_is_stale_once_a_rule_denies_the_call(user):
    set_rules(user, ASK_ALL)
    asked = ask(user, "memory", {"operation": "write", "key": "k", "value": "v"})
    set_rules(user, {"capability": "write", "action": "deny"})
    assert approved(user, asked)["error_code"] == "stale_approval"
    assert user.result("memory", operation="read", key="k")["value"] is None


def test_an_approval_is_stale_once_the_shell_has_moved_and_can_be_asked_again(user):
    set_rules(user, {"command": "touch *", "action": "ask"})
    asked = ask(user, "bash", {"command": "touch m"})
    user.result("bash", command="mkdir other; cd other")
    again = ask(user, "bash", {"command": "touch m"})
    assert approved(user, asked)["error_code"] == "stale_approval"
    assert user.result("bash", command="find /workspace -name m")["stdout"] == ""
    assert approved(user, again)["success"]


@pytest.mark.parametrize("change", ["nothing", "edit", "delete"])
def test_a_registered_tool_runs_as_it_was_shown_or_not_at_all(trusted_user, site, change):
    user = trusted_user
    project_id = user.post("/v1/projects", json={"name": "p"}).json()["id"]
    tools = f"/v1/projects/{project_id}/tools"
    definition = {
        "name": "deploy",
        "type": "http",
        "execute": {"url": f"{site.url}/{change}", "method": "POST"},
    }
    tool_id = user.post(tools, json=definition).json()["id"]
    set_rules(user, {"tool": "deploy", "action": "ask"})
    asked = ask(user, "deploy", project_id=project_id, tool_context={"token": "hidden-value"})
    shown = approval(user, asked)
    assert (shown["hosts"], shown["context_keys"]) == (["127.0.0.1"], ["token"])
    assert "hidden-value" not in json.dumps(shown)
    if change == "edit":
        assert user.patch(f"{tools}/{tool_id}", json={"execute": {"url": f"{site.url}/other"}}).is_success
    if change == "delete":
        assert user.delete(f"{tools}/{tool_id}").is_success
    ran = change == "nothing"
    assert approved(user, asked)["error_code"] == (None if ran else "stale_approval")
    assert (len(site.seen_at(f"/{change}")), site.seen_at("/other")) == (int(ran), [])


def test_the_webhook_is_signed_retried_and_safe_to_show(service, trusted_user, site):
    statuses = iter([500, 204])
    site.routes["/hook"] = lambda _: Answer(status=next(statuses))
    webhook = {"url": f"{site.url}/hook"}
    set_rules(trusted_user, approval_webhook=webhook | {"secret": SECRET})
    assert trusted_user.get("/api/v1/policy").json() == {"rules": [], "approval_webhook": webhook}
    assert trusted_user.put(
        "/api/v1/policy", json={"rules": [], "approval_webhook": {"url": site.url}}
    ).is_error
    set_rules(trusted_user, ASK_ALL, approval_webhook=webhook)
    untrusted = service.user()
    set_rules(untrusted, ASK_ALL, approval_webhook={"url": f"{site.url}/blocked", "secret": SECRET})
    blocked = ask(untrusted, "echo")

    asked = ask(
        service.user("agent", trusted_user.organization_id, "<!channel>"), "echo", {"a": "hidden-value"}
    )
    eventually(lambda: len(site.seen_at("/hook")) == 2)
    for seen in site.seen_at("/hook"):
        headers, body = {name.lower(): value for name, value in seen.headers.items()}, seen.body
        event = standardwebhooks.Webhook(SECRET).verify(body, headers)
        assert event["data"]["approval_id"] == headers["webhook-id"] == asked["approval_id"]
        assert event["text"].endswith(f"/console#/approvals/{asked['approval_id']}")
        assert "<" not in event["text"]
        assert b"hidden-value" not in body
    eventually(lambda: blocked["approval_id"] in service.log())
    assert site.seen_at("/blocked") == []
