"""Rules, as a caller of the running service meets them."""

import json
import re
from pathlib import Path

import pytest

from tests.policy.steps import DENIED, approved, ask, set_rules, verdict
from tests.web.sites import redirect

DOCS = (Path(__file__).parents[2] / "docs/policy.md").read_text()


def adopt(admin, title):
    example = re.search(rf"### {title}\n.*?```json\n(.*?)```", DOCS, re.DOTALL)[1]
    set_rules(admin, *json.loads(example)["rules"])


@pytest.mark.parametrize("prefix", ["/api/v1", "/api"])
def test_a_policy_applies_from_the_next_call_and_to_its_own_organisation(service, user, prefix):
    rule = {"tool": "ec*", "action": "deny"}
    assert user.get(f"{prefix}/policy").json() == {"rules": []}
    assert user.put(f"{prefix}/policy", json={"rules": [rule]}).json() == {"rules": [rule]}
    for route in ("tools/execute", "executions"):
        response = user.post(f"{prefix}/{route}", json={"tool": "echo"})
        assert (response.status_code, response.json()) == (403, DENIED)
    assert user.post(f"{prefix}/policy/check", json={"tool": "echo"}).json() == {
        "action": "deny",
        "rule": rule,
    }
    assert service.user().call("echo")["success"]
    set_rules(user)
    assert user.call("echo")["success"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"rules": [{"tol": "echo", "action": "allow"}]}', "rule 1, field 'tol'"),
        ('{"rules": [{"action": "deny", "action": "allow"}]}', "'action' is given twice"),
        ('{"rule": []}', "'rules'"),
        ('{"rules": [{"tool": "\\ud800", "action": "deny"}]}', "rule 1, field 'tool'"),
        (
            '{"rules": [], "approval_webhook": {"url": "ftp://a", "secret": "whsec_YWJj"}}',
            "approval_webhook.url",
        ),
        (
            '{"rules": [], "approval_webhook": {"url": "http://a", "secret": "a b"}}',
            "approval_webhook.secret",
        ),
        ("[]", "must be an object"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_an_invalid_policy_is_refused_and_the_earlier_one_stays(user, body, message):
    set_rules(user, {"action": "deny"})
    response = user.put("/api/v1/policy", content=body)
    assert response.status_code == 400
    assert message in response.json()["error"]
    assert user.execute("echo").status_code == 403


def test_the_dry_run_records_nothing_and_names_a_bad_call(user):
    set_rules(user, {"tool": "file_write", "action": "ask"})
    assert verdict(user, "file.write", path="a", content="") == "ask"
    assert user.get("/api/v1/executions").json()["data"] == []
    assert user.post("/api/v1/policy/check", json={"tool": "bash"}).json() == {
        "error": "Missing 'command' argument"
    }
    assert user.post("/api/v1/policy/check", json={"tool": "x"}).json() == {"error": "Unknown tool: 'x'"}


def test_a_denied_folder_is_denied_by_every_path_and_tool(user):
    user.result(
        "bash", command="mkdir priv pub; echo secret > priv/k; ln -s ../priv/k pub/l; ln -s ../priv pub/d"
    )
    set_rules(user, {"filePath": "/workspace/priv/*", "action": "deny"})
    for path in ("priv/k", "pub/../priv/k", "pub/l", "pub/d/k"):
        responses = [
            user.execute("file.read", {"path": path}),
            user.execute("file.write", {"path": path, "content": "changed"}),
            user.execute("str_replace_editor", {"command": "view", "path": path}),
            user.execute("document_to_markdown", {"path": path}),
            user.get(f"/api/v1/workspaces/default/files/{path.replace('..', '%2E%2E')}"),
        ]
        assert [(each.status_code, each.json()) for each in responses] == [(403, DENIED)] * 5, path
    assert user.execute("file.list", {"path": "pub/d"}).status_code == 403
    assert user.result("bash", command="cat priv/k")["stdout"] == "secret\n"


def test_a_link_to_a_path_that_needs_approval_fails_naming_the_real_path(user):
    user.result("bash", command="echo text > real; ln -s real link")
    set_rules(user, {"filePath": "real", "action": "ask"})
    late = user.call("file.read", path="link")
    assert (late["error_code"], "/workspace/real" in late["error"]) == ("approval_required", True)
    assert approved(user, ask(user, "file.read", {"path": "real"}))["result"]["content"] == "text\n"


def test_an_approved_path_that_became_a_link_is_not_followed(user):
    set_rules(user, {"filePath": "notes/*", "action": "ask"})
    asked = ask(user, "file.read", {"path": "notes/harmless"})
    user.result("bash", command="mkdir notes; echo secret > notes/other; ln -s other notes/harmless")
    assert approved(user, asked)["error_code"] == "approval_required"


def test_a_redirect_to_a_refused_host_sends_it_no_request(trusted_user, site):
    site.routes["/away"] = redirect(f"http://localhost:{site.server_port}/there")
    for action in ("deny", "ask"):
        set_rules(
            trusted_user, {"networkHost": "localhost", "action": action}, {"tool": "x", "action": "deny"}
        )
        assert trusted_user.execute("http.get", {"url": f"{site.url}/away"}).json() == DENIED
    assert site.seen_at("/there") == []


def test_an_approval_covers_the_host_that_it_showed_and_no_other(trusted_user, site):
    site.routes["/hop"] = redirect(f"http://localhost:{site.server_port}/end")
    set_rules(trusted_user, {"networkHost": "*", "action": "ask"})
    assert (
        approved(trusted_user, ask(trusted_user, "http.get", {"url": f"{site.url}/hop"}))["status"]
        == "denied"
    )
    assert (len(site.seen_at("/hop")), len(site.seen_at("/end"))) == (1, 0)
    set_rules(trusted_user, {"tool": "http.get", "action": "ask"})
    assert approved(trusted_user, ask(trusted_user, "http.get", {"url": f"{site.url}/hop"}))["success"]
    assert len(site.seen_at("/end")) == 1


def test_the_read_only_example_holds(user):
    user.result("file.write", path="a", content="old")
    adopt(user, "Read-only")
    attempts = [
        ("bash", {"command": "echo new > a"}),
        ("shell.eval", {"command": "echo new > a"}),
        ("code_execution", {"language": "python", "code": "open('a', 'w')"}),
        ("file_write", {"path": "a", "content": "new"}),
        ("file.remove", {"path": "a"}),
        ("str_replace_editor", {"command": "str_replace", "path": "a", "old_str": "old", "new_str": "new"}),
        ("str_replace_editor", {"command": "undo_edit", "path": "a"}),
        ("memory", {"operation": "write", "key": "k", "value": "v"}),
        ("http.post", {"url": "http://127.0.0.1/"}),
    ]
    assert [user.execute(*attempt).status_code for attempt in attempts] == [403] * len(attempts)
    assert user.put("/api/v1/workspaces/default/files/a", content="new").status_code == 403
    assert user.delete("/api/v1/workspaces/default").status_code == 403
    assert user.result("file.read", path="a")["content"] == "old"


def test_the_ask_before_execution_example_holds(user):
    script = {"name": "script", "description": "Prints", "runtime": "python", "source": "print(1)"}
    assert user.post("/api/v1/admin/server-tools", json=script).status_code == 201
    adopt(user, "Ask before any execution")
    for tool in ("bash", "shell.exec", "shell.eval"):
        ask(user, tool, {"command": "touch m"})
    ask(user, "code_execution", {"language": "js", "code": "1"})
    ask(user, "script")
    assert user.result("file.exists", path="m")["exists"] is False


def test_the_host_allowlist_example_holds_for_tools_and_for_a_running_sandbox(trusted_user, site):
    user, url = trusted_user, f"http://localhost:{site.server_port}/listed"
    curl = f"curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' {url}"
    assert user.result("bash", command=curl)["stdout"] == "200"
    adopt(user, "An allowlist of hosts")
    assert verdict(user, "web_fetch", url="https://API.example.com.:8443/") == "allow"
    assert verdict(user, "web_fetch", url="https://api.example.com@other.example/") == "deny"
    assert user.execute("http.get", {"url": url}).status_code == 403
    assert user.result("bash", command=curl)["stdout"] == "403"
    assert len(site.seen_at("/listed")) == 1
    set_rules(user, {"networkHost": "localhost", "action": "allow"}, {"networkHost": "*", "action": "deny"})
    assert user.result("bash", command=curl)["stdout"] == "200"


def test_the_look_freely_example_holds(user):
    adopt(user, "Look freely, ask otherwise")
    for command in ("ls; touch m", "ls $(touch m)", "ls > m", "PATH=. ls", "./ls", "ls '"):
        ask(user, "bash", {"command": command})
        ask(user, "code_execution", {"language": "sh", "code": command})
    assert user.result("bash", command="ls | grep -c m")["stdout"] == "0\n"
