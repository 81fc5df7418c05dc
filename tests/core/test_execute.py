import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.stack import Stack, User, eventually

EXECUTE = "/api/v1/tools/execute"


@pytest.mark.parametrize("prefix", ["/api/v1", "/api"])
@pytest.mark.parametrize("fields", [("tool", "args"), ("tool_name", "parameters")])
def test_execute_answers_under_both_prefixes_and_spellings(user, prefix, fields):
    body = dict(zip(fields, ["bash", {"command": "echo hello"}], strict=True))
    reply = user.post(f"{prefix}/tools/execute", json=body).json()
    assert reply["success"] is True
    assert (
        reply["result"].items()
        >= {"stdout": "hello\n", "stderr": "", "exit_code": 0, "success": True}.items()
    )
    assert reply["cache_control"] is None
    assert isinstance(reply["execution_time_ms"], int)


def test_a_non_zero_exit_is_an_outer_success(user):
    reply = user.call("shell.exec", command="exit 3")
    assert (reply["success"], reply["result"]["success"], reply["result"]["exit_code"]) == (True, False, 3)


@pytest.mark.parametrize(
    ("tool", "args", "code", "error"),
    [
        ("bash", {}, "invalid_arguments", "Missing 'command' argument"),
        ("shell.exec", {"command": None}, "invalid_arguments", "Missing 'command' argument"),
        ("x", {}, "unknown_tool", "Unknown tool: 'x'"),
    ],
)
def test_a_failure_is_a_200_that_names_its_cause(user, tool, args, code, error):
    reply = user.call(tool, **args)
    assert (reply["success"], reply["error_code"], reply["error"]) == (False, code, error)


def test_echo_and_the_clock_need_no_worker():
    with Stack(workers=0) as stack:
        user = stack.user()
        assert user.result("echo", a=None, b=["\0é"]) == {"a": None, "b": ["\0é"]}
        assert abs(user.result("time_now")["timestamp"] - time.time()) < 60
        assert user.get("/readyz").status_code == 503


def test_only_large_results_get_a_cache_hint(user):
    def reply(characters):
        return user.execute("echo", {"a": "é" * (characters - len('{"a":""}'))}, cache=True).json()

    assert "cache_control" not in reply(3999)
    assert reply(4000)["cache_control"] == {"type": "ephemeral"}


def test_the_smaller_time_limit_holds_and_output_so_far_is_kept(user):
    reply = user.execute("bash", {"command": "echo so far; sleep 60", "timeout": 50}, timeout=1).json()
    assert (reply["error_code"], reply["result"]["stdout"]) == ("timeout", "so far\n")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b'{"tool": "echo", "args": {"a": NaN}}', "not valid JSON"),
        (b'{"tool": "echo", "args": {"a": "\\ud800"}}', "not valid JSON"),
        (b'{"tool": "echo", "args": {"a": ' + b"[" * 5000 + b"]" * 5000 + b"}}", "200 levels"),
        (b"[]", "dictionary"),
        (b"{}", "Missing 'tool' field"),
        (b'{"tool": "echo", "timeout": 0}', "'timeout'"),
        (b'{"tool": "echo", "timeout": 86401}', "'timeout'"),
        (b'{"tool": "echo", "workspace_id": "a\\u0000"}', "'workspace_id'"),
        (b'{"tool": "echo", "tool_context": {"k": "s3cret\\r\\nx: y"}}', "'tool_context.k'"),
    ],
    ids=range(10),
)
def test_a_bad_body_is_a_400_that_names_its_cause(user, body, cause):
    response = user.post(EXECUTE, content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]
    assert "s3cret" not in response.text


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(user):
    for content in (b" " * (32 * 2**20 + 1), (b" " * 2**20 for _ in range(33))):
        response = user.post(EXECUTE, content=content)
        assert (response.status_code, "32 MiB" in response.json()["error"]) == (413, True)


def test_identity_is_required_and_cannot_contradict_the_key(service):
    bound = service.user("agent", user_id="ann")
    key = bound.post
    assert httpx.post(service.url + EXECUTE, json={"tool": "echo"}).status_code == 401
    assert key(EXECUTE, json={"tool": "echo"}, headers={"x-allternit-user-id": ""}).status_code == 401
    assert key(EXECUTE, json={"tool": "echo"}, headers={"x-allternit-tenant-id": "other"}).status_code == 403
    assert (
        key(EXECUTE, json={"tool": "echo"}, headers={"x-allternit-organization-id": "o"}).status_code == 403
    )


def test_a_key_bound_to_a_user_needs_no_header_and_accepts_no_other(service, user):
    key = user.post("/api/v1/admin/keys", json={"role": "agent", "user_id": "ann"}).json()["key"]
    with User(service.url, key, user.organization_id, None) as ann:
        assert ann.wait(ann.call("echo")["execution_id"])["user_id"] == "ann"
        assert (
            ann.post(EXECUTE, json={"tool": "echo"}, headers={"x-allternit-user-id": "b"}).status_code == 403
        )


def test_a_revoked_key_stops_working(service, user):
    agent = service.user("agent", user.organization_id)
    assert agent.call("echo")["success"]
    assert service.user().delete(f"/api/v1/admin/keys/{agent.key_id}").status_code == 404
    assert user.delete(f"/api/v1/admin/keys/{agent.key_id}").status_code == 204
    eventually(lambda: agent.execute("echo").status_code == 401)
    listed = user.get("/api/v1/admin/keys")
    assert [key["id"] for key in listed.json()["data"] if key["revoked_at"]] == [agent.key_id]
    assert agent.key not in listed.text


def test_an_admin_cannot_make_keys_elsewhere(user):
    grant = {"role": "admin", "organization_id": "another"}
    assert user.post("/api/v1/admin/keys", json=grant).status_code == 403


def test_an_idempotency_key_runs_the_call_once_however_it_is_repeated(service, user):
    body = {"tool": "bash", "args": {"command": "echo x >> n; wc -l < n"}}

    def send(client=user, **changes):
        return client.post(EXECUTE, json=body | changes, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(6) as pool:
        replies = [response.json() for response in pool.map(lambda _: send(), range(6))]
    assert all(reply == replies[0] for reply in replies)
    assert user.result("bash", command="cat n")["stdout"] == "x\n"
    assert send(label="different").status_code == 400
    colleague = service.user("agent", user.organization_id, "colleague")
    assert send(colleague).json()["execution_id"] != replies[0]["execution_id"]


def test_workspaces_are_separate_by_name_user_and_organisation(service, user):
    user.result("bash", command="echo mine > f")
    look = {"command": "cat f"}
    assert user.result("shell.eval", **look)["stdout"] == "mine\n"
    assert user.execute("bash", look, workspace_id="other").json()["result"]["exit_code"] == 1
    for other in (service.user("admin", user.organization_id, "colleague"), service.user()):
        assert other.result("bash", **look)["exit_code"] == 1


def test_openapi_describes_execute(user):
    document = user.get("/openapi.json").json()
    operation = document["paths"][EXECUTE]["post"]
    assert "workspace_id" in operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert "ExecuteReply" in json.dumps(operation["responses"]["200"])
    assert operation["security"] == [{"bearerAuth": []}]
