import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.registry.project import Project
from toolbelt.registry.definitions import MAX_JSON_CHARACTERS, MAX_JSON_DEPTH

URL = "http://127.0.0.1:1"


def refusal(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def test_a_tool_reads_back_without_its_headers(project):
    tool = project.http(execute={"headers": {"Authorization": "Bearer hunter2hunter2"}})
    assert re.fullmatch("tool_[A-Za-z0-9]{16}", tool["id"])
    assert re.fullmatch("proj_[A-Za-z0-9]{16}", tool["project_id"])
    assert tool["execute"] == {"url": f"{project.upstream_url}/echo", "method": "POST", "body_mode": "json"}
    assert (tool["type"], tool["has_headers"], tool["context_keys"]) == ("http", True, None)
    assert project.admin.get(f"{project.path}/tools/{tool['id']}").json() == tool
    assert project.admin.get(f"{project.path}/tools").json() == {"data": [tool], "next_cursor": None}


def test_a_cursor_outlives_the_deletion_of_its_tool(project):
    tools = [project.http(f"t{n}") for n in range(5)]
    first = project.admin.get(f"{project.path}/tools", params={"limit": 2}).json()
    assert project.admin.delete(f"{project.path}/tools/{tools[1]['id']}").status_code == 204
    rest = project.admin.get(f"{project.path}/tools", params={"limit": 3, "cursor": first["next_cursor"]})
    assert first["data"] + rest.json()["data"] == tools
    assert rest.json()["next_cursor"] is None
    assert len(project.admin.get(f"{project.path}/tools", params={"limit": 0}).json()["data"]) == 1
    assert "Cursor" in refusal(project.admin.get(f"{project.path}/tools", params={"cursor": "x"}), 404)


def test_an_idempotency_key_makes_one_tool_however_many_ask(project):
    def create(name="once"):
        body = {"name": name, "execute": {"url": URL}}
        return project.admin.post(f"{project.path}/tools", json=body, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(create, ["once"] * 4))
    assert {(reply.status_code, reply.text) for reply in replies} == {(201, replies[0].text)}
    assert len(project.admin.get(f"{project.path}/tools").json()["data"]) == 1
    assert "another body" in refusal(create("twice"))


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


BAD_TOOLS = [
    ({"execute": None}, "Missing 'execute'"),
    ({"type": "mcp"}, "'execute' is for http tools"),
    ({"actions": []}, "'actions' is for mcp tools"),
    ({"denied_action": ["x"]}, "denied_action"),
    ({"name": "bash"}, "native"),
    ({"name": "file_read"}, "native"),
    ({"name": "tool_call"}, "reserved"),
    ({"name": "a\0"}, "control"),
    ({"name": "a" * 129}, "128"),
    ({"description": "a" * 16_385}, "16384"),
    ({"execute": {"url": "ftp://127.0.0.1/"}}, "http://"),
    ({"execute": {"url": "http://{host}.invalid/"}}, "path and the query"),
    ({"execute": {"url": "http://me:pw@127.0.0.1/"}}, "'headers'"),
    ({"execute": {"url": URL + "/{{context:k}}"}}, "only in headers"),
    ({"execute": {"url": URL, "method": "CONNECT"}}, "one of"),
    ({"execute": {"url": URL, "headers": {"A": "b\r\nC: d"}}}, "line break"),
    ({"execute": {"url": URL, "headers": {"A": "b" * 16_385}}}, "16,384"),
    ({"execute": {"url": URL, "headers": {"Host": "b"}}}, "cannot be configured"),
    ({"execute": {"url": URL, "headers": {"A": "{{context:}}"}}}, "not of the form"),
    ({"preset_parameters": {"a": "{{context:k}}"}}, "only in headers"),
    ({"preset_parameters": {"a": "a" * MAX_JSON_CHARACTERS}}, "longer than"),
    ({"preset_parameters": nested(MAX_JSON_DEPTH + 1)}, "nested"),
    ({"parameters": {"type": "string"}}, "'object'"),
    ({"parameters": {"properties": 3}}, "JSON Schema"),
    ({"parameters": {"properties": {"a": {"pattern": "("}}}}, "JSON Schema"),
    ({"output_mapping": {"if": 3}}, "JSON Logic"),
    ({"context_keys": ["a b"]}, "header name"),
]


def test_a_bad_definition_is_refused_with_its_cause(project):
    for fields, cause in BAD_TOOLS:
        body = {"name": "t", "execute": {"url": URL}} | fields
        assert cause in refusal(project.admin.post(f"{project.path}/tools", json=body)), fields
    assert project.admin.get(f"{project.path}/tools").json()["data"] == []


def test_a_remote_reference_is_refused_and_never_fetched(project, upstream, tmp_path):
    (tmp_path / "s.json").write_text("{}")
    for target in (f"{upstream.url}/s.json", (tmp_path / "s.json").as_uri()):
        for schema in ({"properties": {"a": {"$ref": target}}}, {"$schema": target}):
            body = {"name": "t", "execute": {"url": URL}, "parameters": schema}
            assert "local references" in refusal(project.admin.post(f"{project.path}/tools", json=body))
    assert upstream.requests == []


def test_names_are_unique_within_a_project(project):
    project.http("one")
    other = project.http("two")
    assert "already" in refusal(project.patch(other, name="one"))
    body = {"name": "one", "execute": {"url": URL}}
    assert "already" in refusal(project.admin.post(f"{project.path}/tools", json=body))
    assert Project(project.admin, URL).http("one")


def test_a_patch_tells_null_from_absent(project):
    tool = project.http(description="d", context_keys=["a"], execute={"method": "GET"})
    changed = project.patch(tool, name="renamed", execute={"url": URL}).json()
    assert (changed["context_keys"], changed["description"]) == (["a"], "d")
    assert changed["execute"]["method"] == "GET"
    assert changed["updated_at"] > changed["created_at"] == tool["created_at"]
    assert project.patch(tool, context_keys=[]).json()["context_keys"] == []
    assert project.patch(tool, context_keys=None).json()["context_keys"] is None
    for fields in ({}, {"type": "mcp"}, {"name": None}, {"execute": None}, {"mcp": {"url": URL}}):
        refusal(project.patch(tool, **fields))


def test_a_reply_can_be_edited_and_sent_back(project):
    tool = project.http(execute={"headers": {"X-Key": "hunter2hunter2"}})
    changed = project.patch(tool, **tool | {"description": "new"}).json()
    assert (changed["description"], changed["has_headers"]) == ("new", True)


def test_headers_stay_on_file_only_while_the_origin_does(project, upstream):
    tool = project.http(execute={"headers": {"X-Key": "first-secret"}})
    assert project.patch(tool, execute={"url": f"{upstream.url}/elsewhere"}).json()["has_headers"]
    project.call(tool)
    assert "origin" in refusal(project.patch(tool, execute={"url": URL}))
    project.patch(tool, execute={"url": upstream.url, "headers": {"X-Key": "second-secret"}})
    project.call(tool)
    assert [request["headers"]["x-key"] for request in upstream.requests] == ["first-secret", "second-secret"]
    assert not project.patch(tool, execute={"url": URL, "headers": {}}).json()["has_headers"]


def test_what_is_someone_elses_is_not_found(service, project):
    tool, sibling = project.http(), Project(project.admin, URL)
    agent = project.agent(tool)
    bound = service.user(organization_id=project.admin.organization_id, project_id=sibling.id)
    for client, path in (
        (service.user(), project.path),
        (bound, project.path),
        (project.admin, sibling.path),
    ):
        for method, rest in (
            *((method, f"tools/{tool['id']}") for method in ("GET", "PATCH", "DELETE")),
            *((method, f"agents/{agent['id']}") for method in ("GET", "PATCH", "DELETE")),
            ("POST", f"tools/{tool['id']}/call"),
        ):
            body = {} if method == "POST" else {"name": "x"}
            response = client.request(method, f"{path}/{rest}", json=body)
            assert (response.status_code, response.json()["error"]["code"]) == (404, "not_found")
    assert bound.execute("probe").json()["error_code"] == "unknown_tool"
    assert bound.execute(tool["id"], agent_id=agent["id"]).status_code == 404
    assert [p["id"] for p in bound.get("/v1/projects").json()["data"]] == [sibling.id]


def test_an_agent_key_may_call_but_not_change(service, project):
    tool = project.http()
    agent = service.user("agent", project.admin.organization_id, None, project_id=project.id)
    assert agent.post(f"{project.path}/tools/{tool['id']}/call", json={}).status_code == 200
    refusal(agent.patch(f"{project.path}/tools/{tool['id']}", json={"name": "x"}), 403)
    assert agent.get("/api/v1/admin/server-tools").status_code == 403


def test_a_bound_tool_cannot_be_deleted(project):
    tool = project.http()
    agent, path = project.agent(tool), f"{project.path}/tools/{tool['id']}"
    assert project.admin.delete(path).json()["error"]["details"] == {"agent_ids": [agent["id"]]}
    refusal(project.admin.delete(path), 409)
    agent_path = f"{project.path}/agents/{agent['id']}"
    assert (
        project.admin.patch(agent_path, json={"name": "b"}).json()["tool_bindings"] == agent["tool_bindings"]
    )
    assert project.admin.patch(agent_path, json={"tool_bindings": []}).json()["tool_bindings"] == []
    assert project.admin.delete(path).status_code == 204
    assert "no tool" in refusal(
        project.admin.patch(agent_path, json={"tool_bindings": agent["tool_bindings"]})
    )
    assert project.admin.delete(agent_path).status_code == 204
    assert project.admin.get(f"{project.path}/agents").json()["data"] == []


@pytest.mark.parametrize("field", ["name", "description"])
def test_half_a_surrogate_pair_is_refused(project, field):
    body = json.dumps({"name": "t", "execute": {"url": URL}, field: "\ud800"})
    refusal(
        project.admin.post(
            f"{project.path}/tools", content=body, headers={"content-type": "application/json"}
        )
    )


def test_input_that_is_not_strictly_json_is_refused(project, upstream):
    path = f"{project.path}/tools/{project.http()['id']}/call"
    for input in ({"a": float("nan")}, {"a": "\ud800"}, nested(MAX_JSON_DEPTH + 1)):
        body = json.dumps({"input": input})
        assert "'input'" in refusal(
            project.admin.post(path, content=body, headers={"content-type": "application/json"})
        )
    assert upstream.requests == []
