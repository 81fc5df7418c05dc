import pytest

from toolbelt.registry.script_tool import MAX_ARGUMENTS_BYTES, MAX_OUTPUT_CHARACTERS

PATH = "/api/v1/admin/server-tools"


def add(admin, source, name="script", runtime="bash", **fields):
    response = admin.post(PATH, json={"name": name, "runtime": runtime, "source": source, **fields})
    assert response.status_code == 201, response.text
    return response.json()


@pytest.mark.parametrize(
    ("runtime", "source"),
    [
        ("bash", 'printf %s "$ALLTERNIT_TOOL_ARGS"'),
        ("python", "import os; print(os.environ['ALLTERNIT_TOOL_ARGS'])"),
        ("node", "console.log(process.env.ALLTERNIT_TOOL_ARGS)"),
    ],
)
def test_a_script_gets_its_arguments_as_json_and_prints_its_result(user, runtime, source):
    add(user, source, runtime=runtime)
    assert user.result("script", text="$(id) 'é\0", n=[1]) == {"text": "$(id) 'é\0", "n": [1]}


def test_a_script_replaces_a_native_tool_in_its_organisation_only(service, user):
    script = add(user, "echo replaced", "file_read", description="Reads from the vault")
    assert user.result("file.read", path="a") == "replaced\n"
    listed = [tool for tool in user.get("/api/v1/tools").json()["tools"] if tool["id"] == "file.read"]
    assert [tool["description"] for tool in listed] == ["Reads from the vault"]
    assert user.result("tool_search", query="vault")[0]["id"] == "file.read"
    user.put("/api/v1/policy", json={"rules": [{"filePath": "/workspace/private/*", "action": "deny"}]})
    assert user.execute("file_read", {"path": "private/key"}).status_code == 403
    user.put("/api/v1/workspaces/default/files/a", content=b"the file")
    assert user.get("/api/v1/workspaces/default/files/a").content == b"the file"
    stranger = service.user()
    assert stranger.call("file.read")["error"] == "Missing 'path' argument"
    assert stranger.get(f"{PATH}/{script['id']}").status_code == 404
    assert user.delete(f"{PATH}/{script['id']}").status_code == 204
    assert user.call("file.read")["error"] == "Missing 'path' argument"


def test_a_shadowed_tool_still_answers_on_its_own_route(project):
    tool = project.http()
    add(project.admin, "echo 1", "probe")
    assert project.execute("probe")["result"] == 1
    assert project.call(tool).json()["path"] == "/echo"
    assert project.listed(deferred=True) == ["probe"]


def test_a_script_shares_nothing_with_its_caller_or_its_last_run(user):
    add(
        user,
        'ls /workspace/mine /workspace/left /tmp/left 2>/dev/null; touch left /tmp/left && echo "${#KEY}"',
        env={"KEY": "secret"},
    )
    user.result("bash", command="touch mine")
    assert [user.result("script"), user.result("script")] == [6, 6]
    assert user.result("bash", command='ls; echo "$KEY"')["stdout"] == "mine\n\n"


def test_a_put_replaces_the_script_and_keeps_an_omitted_environment(user):
    script = add(user, "true", env={"KEY": "secret"})
    body = {"name": "script", "runtime": "bash", "source": 'echo "${#KEY}"'}
    assert user.put(f"{PATH}/{script['id']}", json=body).json()["has_env"]
    assert user.result("script") == 6
    assert not user.put(f"{PATH}/{script['id']}", json=body | {"env": {}}).json()["has_env"]
    assert [tool["source"] for tool in user.get(PATH).json()["data"]] == [body["source"]]
    assert "already" in user.post(PATH, json=body).json()["error"]


def test_the_network_is_reached_only_when_enabled(trusted_user, upstream):
    source = f"curl -sf --noproxy '' {upstream.url}/?reply=42"
    add(trusted_user, source, "online", network_enabled=True)
    add(trusted_user, source, "offline")
    assert trusted_user.result("online") == 42
    assert trusted_user.call("offline")["error_code"] == "script_failed"
    assert len(upstream.requests) == 1


def test_each_failure_names_its_cause(user):
    add(user, "echo why >&2; exit 3", "fails")
    add(user, "sleep 60", "slow", timeout_secs=1)
    add(user, f"head -c {MAX_OUTPUT_CHARACTERS + 1} /dev/zero | tr '\\0' x", "loud")
    add(user, "true", "typed", parameters={"required": ["id"]})
    assert user.call("fails")["error"] == "The tool's script exited with code 3: why"
    assert user.call("slow")["error_code"] == "timeout"
    assert user.call("loud")["error_code"] == "too_large"
    assert user.call("typed")["error"] == "Missing 'id' argument"
    assert "128,000" in user.call("typed", id="x" * MAX_ARGUMENTS_BYTES)["error"]
