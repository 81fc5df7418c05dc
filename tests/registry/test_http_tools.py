import base64
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.registry.project import Project
from tests.registry.upstream import METHODS, Upstream
from tests.stack import eventually, free_port

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def test_arguments_go_in_the_query_or_the_body_by_method(project, upstream):
    for method in METHODS:
        tool = project.http(method, "/users/{id}?fixed=1&q={q}", {"method": method.lower()})
        assert (
            project.call(tool, {"id": "a/b é", "q": "x&y", "tags": [1, True], "fixed": 2}).status_code == 200
        )
        seen = upstream.requests.pop()
        assert (seen["method"], seen["path"]) == (method, "/users/a%2Fb%20%C3%A9")
        if method in ("GET", "HEAD", "DELETE"):
            assert seen["query"] == [("fixed", "1"), ("q", "x&y"), ("tags", "1"), ("tags", "true")]
            assert seen["body"] == ""
        else:
            assert seen["query"] == [("fixed", "1"), ("q", "x&y")]
            assert json.loads(seen["body"]) == {"tags": [1, True], "fixed": 2}


def test_a_placeholder_cannot_leave_its_folder(project, upstream):
    tool = project.http(path="/users/{id}/name")
    for value in ("", ".", "..", None, ["a"]):
        response = project.call(tool, {"id": value})
        assert (response.status_code, "'id'" in response.text) == (400, True)
    assert upstream.requests == []


def test_a_multipart_body_carries_files_and_fields(project, upstream):
    tool = project.http(
        execute={"body_mode": "multipart", "headers": {"Content-Type": "multipart/form-data"}}
    )
    file = {
        "data_base64": base64.b64encode(b"\0\xff\r\n").decode(),
        "filename": 'a"\r\n.bin',
        "content_type": "x/y",
    }
    project.call(tool, {"file": file, "note": "é", "n": [1, 2]})
    assert upstream.requests[0]["form"] == [
        ["file", {"filename": "a%22%0D%0A.bin", "type": "x/y", "data": "00ff0d0a"}],
        *(["note", "é"], ["n", "1"], ["n", "2"]),
    ]
    assert "base64" in project.call(tool, {"file": {"data_base64": "?"}}).json()["error"]["message"]


def test_input_is_checked_before_any_request(project, upstream):
    tool = project.http(parameters=CITY)
    assert project.execute("probe")["error"] == "Missing 'city' argument"
    assert project.execute("probe", {"city": 3})["error_code"] == "invalid_arguments"
    assert project.call(tool, {"city": 3}).json()["error"]["code"] == "bad_request"
    assert upstream.requests == []
    assert project.execute("probe", {"city": "Oslo", "units": None})["result"]["body"] == '{"city": "Oslo"}'


def test_presets_win_and_are_hidden(project):
    schema = CITY | {"additionalProperties": False}
    tool = project.http(parameters=schema, preset_parameters={"city": "Oslo", "units": "C"})
    assert json.loads(project.call(tool, {"city": "Rome"}).json()["body"]) == {"city": "Oslo", "units": "C"}
    assert "city" not in json.dumps(project.execute("tool_search", {"query": "probe"})["result"])


def test_a_mapping_sees_the_output_and_the_input(project):
    mapping = {"type": {"var": "output.method"}, "asked": [{"cat": ["in ", {"var": "input.city"}]}], "n": 1}
    tool = project.http(output_mapping=mapping)
    assert project.call(tool, {"city": "Oslo"}).json() == {"type": "POST", "asked": ["in Oslo"], "n": 1}


def test_a_reply_is_json_text_bytes_or_nothing(project):
    tool = project.http(execute={"method": "GET"})
    for reply, type, expected in (
        ('{"id": 18446744073709551617}', "application/json", {"id": 2**64 + 1}),
        ("[1]", "text/html", [1]),
        ("007", "text/plain", "007"),
        ("{broken", "application/json", "{broken"),
        ("", "text/plain", None),
        ("PNG", "image/png", {"data_base64": "UE5H", "content_type": "image/png"}),
    ):
        assert project.call(tool, {"reply": reply, "type": type}).json() == expected


def test_an_upstream_failure_is_502_with_its_status(project):
    error = project.call(project.http(path="/?status=418&reply=teapot")).json()["error"]
    assert (error["code"], error["details"]["status"]) == ("upstream_unavailable", 418)
    assert "teapot" in error["message"]
    assert project.execute("probe")["success"] is False
    down = project.http("down", execute={"url": f"http://127.0.0.1:{free_port()}/"})
    assert project.call(down).status_code == 502
    assert (
        project.call(project.http("slow", "/hang"), timeout=0.3).json()["error"]["details"]["error_code"]
        == "timeout"
    )


def test_context_fills_headers_and_is_forwarded_under_context_keys(project, upstream):
    tool = project.http(execute={"headers": {"Authorization": "Bearer {{context:ocaToken}}"}})
    for keys, forwarded in ((None, {"ocatoken", "region"}), (["REGION"], {"region"}), ([], set())):
        project.patch(tool, context_keys=keys)
        project.call(tool, tool_context={"ocaToken": "{{context:region}}", "region": "north"})
        headers = upstream.requests.pop()["headers"]
        assert headers["authorization"] == "Bearer {{context:region}}"
        assert {name[19:] for name in headers if name.startswith("x-naturali-context-")} == forwarded


def test_a_missing_or_multiline_context_value_fails_before_any_request(project, upstream):
    tool = project.http(execute={"headers": {"Authorization": "Bearer {{context:token}}"}})
    for context in ({}, {"token": ""}, {"token": "a\r\nX-Admin: 1"}):
        response = project.call(tool, tool_context=context)
        assert (response.status_code, "token" in response.text, "X-Admin" in response.text) == (
            400,
            True,
            False,
        )
    assert project.execute("probe")["error_code"] == "missing_context"
    assert upstream.requests == []


def test_no_header_follows_a_redirect_to_another_origin(project, upstream):
    with Upstream() as other:
        for name, target, sent in (("near", upstream, True), ("far", other, False)):
            tool = project.http(
                name, f"/?redirect={quote(target.url)}/next", {"headers": {"X-Key": "secret"}}
            )
            assert project.call(tool, tool_context={"k": "value"}).json()["path"] == "/next"
            headers = target.requests[-1]["headers"]
            assert ("x-key" in headers, "x-naturali-context-k" in headers) == (sent, sent)


def test_the_guard_refuses_loopback_to_other_organisations(user, upstream):
    untrusted = Project(user, upstream.url)
    untrusted.http()
    untrusted.mcp()
    assert untrusted.execute("probe")["error_code"] == "egress_blocked"
    assert untrusted.execute("wiki_add", {"a": 1, "b": 2})["error_code"] == "egress_blocked"
    assert "TOOLBELT_TRUSTED_HOSTS" in untrusted.listing(deferred=True)["unavailable"][0]["error"]
    assert upstream.requests == upstream.calls == []


def test_policy_judges_every_way_of_naming_a_tool(project, upstream):
    tool = project.http("a.b")
    [exported] = [t["name"] for t in project.listing(deferred=True, format="anthropic")["tools"]][-1:]
    for rule in ({"tool": "a.b"}, {"networkHost": "127.0.0.1"}, {"capability": "network"}):
        project.rules(rule | {"action": "deny"})
        assert project.call(tool).status_code == 403
        for name in ("a.b", exported, tool["id"]):
            assert project.admin.execute(name, project_id=project.id).status_code == 403
    assert upstream.requests == []


def test_an_approved_call_runs_as_shown_or_not_at_all(project, upstream):
    tool = project.http(execute={"headers": {"X-Key": "{{context:key}}"}})
    project.rules({"tool": "probe", "action": "ask"})

    def approved(pending):
        assert pending.status_code == 202
        project.admin.post(f"/api/v1/beta/approvals/{pending.json()['approval_id']}/approve")
        return project.admin.wait(pending.json()["execution_id"])

    assert approved(project.call(tool, tool_context={"key": "kept-until-then"}))["success"]
    pending = project.call(tool, tool_context={"key": "kept-until-then"})
    project.patch(tool, execute={"url": f"{upstream.url}/other"})
    assert approved(pending)["error_code"] == "stale_approval"
    assert [request["headers"]["x-key"] for request in upstream.requests] == ["kept-until-then"]


def test_an_idempotent_call_reaches_the_server_once(project, upstream):
    path = f"{project.path}/tools/{project.http()['id']}/call"
    replies = [project.admin.post(path, json={}, headers={"Idempotency-Key": "k"}).json() for _ in range(2)]
    assert (replies[0], len(upstream.requests)) == (replies[1], 1)


def test_a_costly_schema_fails_its_own_call_and_holds_up_no_other(project):
    doubling = {"allOf": [{"properties": {"a": {"$ref": "#"}}}, {"patternProperties": {"a": {"$ref": "#"}}}]}
    costly, plain = project.http("costly", parameters=doubling), project.http(parameters=CITY)
    input = {}
    for _ in range(60):
        input = {"a": input}
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(project.call, costly, input)
        assert project.call(plain, {"city": "Oslo"}).status_code == 200
        assert not slow.done()
        assert "too much time" in slow.result().json()["error"]["message"]
    assert eventually(lambda: project.call(costly).status_code == 200)
