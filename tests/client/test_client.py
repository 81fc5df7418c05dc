import asyncio
import inspect
import os
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.stack import eventually
from tests.web.sites import Answer, Site
from toolbelt import AsyncClient, Client
from toolbelt.client import ApprovalRequired, CallFailed, Output
from toolbelt.errors import BadRequest, Conflict, NotFound, PolicyDenied, Unauthorized

ASK = {"rules": [{"tool": "*", "action": "ask"}]}


def approve_the_next(admin):
    admin.approve(eventually(admin.list_approvals)[0].id)


def test_both_clients_have_the_same_methods():
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: inspect.signature(method).parameters for name, method in found if name[0] != "_"}

    assert methods(Client) == methods(AsyncClient)


def test_the_client_loads_nothing_of_the_server():
    code = "import sys; from toolbelt import Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pydantic", "sqlalchemy", "fastapi", "docker", "redis", "asyncio"}


def test_an_exit_code_is_a_result_and_a_timeout_an_error(client):
    result = client.bash("cat; echo e >&2; false", stdin="é\n")
    assert (result.stdout, result.stderr, result.exit_code, result.success) == ("é\n", "e\n", 1, False)
    with pytest.raises(CallFailed) as failed:
        client.bash("echo so far; sleep 9", timeout=0.5)
    assert (failed.value.code, failed.value.reply.result["stdout"]) == ("timeout", "so far\n")
    assert client.execute("nothing").error_code == "unknown_tool"


def test_code_gives_values_and_artifacts(client):
    code = "import os; os.system('mkdir -p outputs; echo 1 >outputs/a.txt')"
    result = client.run_code(f"{code}\n6 * 7", stateful=True)
    assert result.value == "42"
    assert [client.read_artifact(each.id) for each in result.artifacts] == [b"1\n"]


def test_a_misspelt_option_is_refused(client):
    with pytest.raises(TypeError, match="'workspace'"):
        client.bash("true", workspace="other")


def test_your_own_idempotency_key_runs_a_call_once(client):
    key = secrets.token_hex()
    assert len({client.bash("echo $RANDOM", idempotency_key=key).execution_id for _ in range(2)}) == 1


def test_a_submitted_call_streams_and_is_cancelled(client):
    execution = client.submit("shell.exec", {"command": "echo first; sleep 60"}, label="watched")
    events = client.stream(execution.id)
    assert next(event.text for event in events if isinstance(event, Output)) == "first\n"
    with pytest.raises(TimeoutError):
        client.wait(execution.id, 0.05)
    client.cancel(execution.id)
    assert list(events)[-1].status == "cancelled"
    assert [each.id for each in client.list_executions(label="watched")] == [execution.id]


def test_listings_follow_their_pages(admin):
    for number in range(103):
        admin.execute("echo", {"n": number})
    assert [len(admin.list_executions(limit=limit)) for limit in (None, 101, 2)] == [103, 101, 2]


async def test_the_async_client_does_the_same(service, regular, client, tmp_path):
    async with AsyncClient(service.url, regular.key, user_id=regular.user_id) as belt:
        replies = await asyncio.gather(*(belt.execute("echo", {"n": n}) for n in range(5)))
        assert [reply.unwrap()["n"] for reply in replies] == list(range(5))
        await belt.write_file("big", content := os.urandom(3 << 20))
        await belt.get_file("big", tmp_path / "big")
        assert (tmp_path / "big").read_bytes() == content
        execution = await belt.submit("bash", {"command": "echo hi"})
        assert [e.text async for e in belt.stream(execution.id) if isinstance(e, Output)] == ["hi\n"]
    assert client.bash("echo inside a running loop").success


@pytest.mark.parametrize("path", ["a b/ü?#%2F.txt", "/workspace/absolute", "x/../dots", "..."])
def test_a_path_reaches_the_file_that_it_names(client, path):
    client.bash("mkdir -p x")
    client.write_file(path, path)
    assert (
        client.read_file(path).decode()
        == client.execute("file.read", {"path": path}).result["content"]
        == path
    )


def test_a_failed_download_leaves_the_local_file(client, tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(NotFound):
        client.get_file("missing", tmp_path / "kept")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_an_id_cannot_lead_to_another_route(client):
    with pytest.raises(BadRequest):
        client.delete_workspace("default/snapshots/x")
    with pytest.raises(NotFound, match="orkspace"):
        client.delete_workspace("..")


def test_a_held_call_raises_or_waits_as_asked(admin):
    admin.set_policy(ASK)
    with pytest.raises(ApprovalRequired) as held:
        admin.execute("echo", {"n": 1}, wait_for_approval=0.05)
    admin.deny(held.value.approval_id, "not today")
    assert "not today" in admin.wait(held.value.execution_id).error
    with pytest.raises(Conflict):
        admin.approve(held.value.approval_id)
    with ThreadPoolExecutor() as threads:
        for act, expected in [
            (lambda **o: admin.write_file("f", b"\xff", **o), None),
            (lambda **o: admin.read_file("f", **o), b"\xff"),
        ]:
            waiting = threads.submit(act, wait_for_approval=True)
            approve_the_next(admin)
            assert waiting.result() == expected
    admin.set_policy({"rules": [{"tool": "echo", "action": "deny"}]})
    assert admin.check_policy("echo").action == "deny"
    with pytest.raises(PolicyDenied):
        admin.execute("echo")


def test_a_key_bound_to_a_user_needs_no_user_id(service, admin):
    key = admin.create_key("agent", user_id="bound")
    assert key.key not in repr(key)
    with Client(service.url, key.key) as bound:
        assert bound.submit("echo").user_id == "bound"
        admin.revoke_key(key.id)
        with pytest.raises(Unauthorized):
            eventually(lambda: not bound.list_tools())


def test_a_registered_tool_is_created_bound_called_and_removed(service, trusted_user):
    with Site() as site, Client(service.url, trusted_user.key) as belt:
        site.routes["/pets/7"] = lambda seen: Answer({"token": seen.headers["x-token"] == "s3cret"})
        project = belt.create_project("shop")
        target = {"url": site.url + "/pets/{id}", "method": "GET", "headers": {"x-token": "{{context:t}}"}}
        tool = belt.register_tool(project.id, "pet", execute=target)
        assert belt.update_registered_tool(project.id, tool.id, description="A pet").description == "A pet"
        agent = belt.create_agent(project.id, "clerk", [tool.id])
        assert "pet" in [each.id for each in belt.list_tools(agent_id=agent.id)]
        reply = belt.execute("pet", {"id": 7}, agent_id=agent.id, tool_context={"t": "s3cret"})
        assert reply.unwrap() == {"token": True}
        with pytest.raises(Conflict):
            belt.delete_registered_tool(project.id, tool.id)
        assert belt.update_agent(project.id, agent.id, tool_ids=[]) == belt.list_agents(project.id)[0]
        belt.delete_agent(project.id, agent.id)
        assert belt.get_registered_tool(project.id, tool.id).has_headers
        belt.delete_registered_tool(project.id, tool.id)
        assert (belt.list_projects(), belt.list_registered_tools(project.id)) == ([project], [])


def test_a_script_tool_is_created_replaced_and_removed(admin):
    script = admin.create_script_tool(name="one", runtime="bash", source="echo 1", env={"A": "b"})
    replaced = admin.replace_script_tool(script.id, name="two", runtime="bash", source="echo 2")
    assert admin.list_script_tools() == [replaced] and replaced.has_env
    admin.delete_script_tool(script.id)
    assert admin.list_script_tools() == []
