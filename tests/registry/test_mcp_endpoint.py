import asyncio
import base64
import json
import os
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import platformdirs
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from tests.stack import eventually, free_port, stop

NPM_PACKAGES = ["@modelcontextprotocol/sdk@1.32.3", "@modelcontextprotocol/client@2.6.0"]
both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


def identity(user):
    return {name: value for name, value in user.headers.items() if name.startswith(("x-", "auth"))}


@asynccontextmanager
async def host(user, mode="auto", url=None, **query):
    endpoint = str(httpx2.URL(url or str(user.base_url), path="/mcp", params=query))
    async with (
        httpx2.AsyncClient(headers=identity(user), trust_env=False, timeout=60) as http,
        Client(streamable_http_client(endpoint, http_client=http), mode=mode) as client,
    ):
        yield client


def bridge(user, *options, mode="legacy", **variables):
    environment = os.environ | {"TOOLBELT_URL": str(user.base_url), "TOOLBELT_API_KEY": user.key} | variables
    arguments = ["-m", "toolbelt", "mcp", "--user", user.user_id, *options]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment), mode=mode)


def rpc(user, method, **params):
    """The raw reply to a request in the older protocol."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return user.post("/mcp", json=body, headers={"accept": "application/json, text/event-stream"})


@pytest.fixture(scope="module")
def impatient_url(service):
    """A second API of the same service, which holds a call for half a second."""
    first, port = service.api, free_port()
    second = service.start_api(port, mcp_hold_seconds=0.5)
    service.api = first
    yield f"http://127.0.0.1:{port}"
    stop(second)


@both_eras
async def test_the_python_client_lists_and_calls(user, mode):
    async with host(user, mode, workspace_id="chosen") as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert {"bash", "file_read", "tool_search", "tool_call", "execution_wait"} <= set(names)
        ran = await client.call_tool("bash", {"command": "echo hi | tee f; (exit 3)"})
        assert (ran.is_error, ran.structured_content["stdout"]) == (False, "hi\n")
        assert json.loads(ran.content[0].text) == ran.structured_content
        for name, error in (("bash", "Missing 'command' argument"), ("nope", "Unknown tool: 'nope'")):
            failed = await client.call_tool(name, {})
            assert (failed.is_error, failed.content[0].text) == (True, error)
    assert user.execute("file.exists", {"path": "f"}, workspace_id="chosen").json()["result"]["exists"]


def test_the_typescript_clients_list_and_call(user):
    folder = platformdirs.user_cache_path("toolbelt-tests") / "+".join(NPM_PACKAGES).replace("/", "-")
    if not (folder / "node_modules/.package-lock.json").exists():
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options, *NPM_PACKAGES], check=True)
    script = shutil.copy(Path(__file__).with_name("typescript_client.mjs"), folder)
    url = str(user.base_url.join("/mcp"))
    first, second = json.loads(subprocess.check_output(["node", script, url, json.dumps(identity(user))]))
    assert first == second
    assert "code_execution" in first["names"]
    assert first["result"]["structuredContent"]["stdout"] == "hi\n"


def test_a_request_needs_a_key_that_may_run_tools_and_a_user(service, user):
    assert rpc(service.user("approver"), "tools/list").status_code == 403
    assert "x-allternit-user-id" in rpc(service.user(user_id=None), "tools/list").json()["error"]
    del user.headers["authorization"]
    assert rpc(user, "tools/list").status_code == 401


async def test_a_deferred_tool_is_found_called_and_activated(project, upstream):
    project.http("get.weather", execute={"headers": {"X-Key": "{{context:myToken}}"}})
    project.mcp()
    project.admin.headers["X-Naturali-Context-myToken"] = "from-the-host"
    async with host(project.admin, project_id=project.id) as client:
        [match] = json.loads((await client.call_tool("tool_search", {"query": "weather"})).content[0].text)
        assert not (await client.call_tool("tool_call", {"name": match["id"]})).is_error
        await client.call_tool("tool_activate", {"toolId": match["id"]})
        listed = (await client.list_tools()).tools[-1]
        assert (await client.call_tool(listed.name, {})).structured_content["path"] == "/echo"
        [picture] = (await client.call_tool("tool_call", {"name": "wiki_picture"})).content
        assert base64.b64decode(picture.data) == b"picture"
    assert [request["headers"]["x-key"] for request in upstream.requests] == ["from-the-host"] * 2
    assert (
        "notifications/tools/list_changed"
        in rpc(project.admin, "tools/call", name="tool_activate", arguments={"toolId": "echo"}).text
    )


@both_eras
async def test_a_pending_call_reports_progress_then_is_resumed(service, user, impatient_url, mode):
    user.put("/api/v1/policy", json={"rules": [{"tool": "echo", "action": "ask"}]})
    messages = []

    async def note(progress, total, message):
        messages.append(message)

    async with host(user, mode, impatient_url) as client:
        pending = (await client.call_tool("echo", {"a": 1}, progress_callback=note)).structured_content
        assert (pending["status"], "pending_approval" in messages[0]) == ("pending_approval", True)
        resume = {"execution_id": pending["execution_id"]}
        async with host(service.user("agent", user.organization_id, "colleague")) as colleague:
            assert (await colleague.call_tool("execution_wait", resume)).is_error
    async with host(user, mode) as client:
        waiting = asyncio.create_task(client.call_tool("execution_wait", resume))
        user.post(f"/api/v1/beta/approvals/{pending['approval_id']}/approve")
        assert (await waiting).structured_content == {"a": 1}


async def test_a_host_that_cancels_stops_the_command(user):
    def statuses():
        return [execution["status"] for execution in user.get("/api/v1/executions").json()["data"]]

    async with bridge(user) as client:
        call = asyncio.create_task(client.call_tool("bash", {"command": "sleep 25"}))
        await asyncio.to_thread(eventually, lambda: statuses() == ["running"])
        call.cancel()
        await asyncio.to_thread(eventually, lambda: statuses() == ["cancelled"])


async def test_a_figure_is_an_image_block_with_no_structured_content(user):
    code = "import matplotlib.pyplot as plt; plt.plot([1, 2])"
    async with host(user) as client:
        result = await client.call_tool("code_execution", {"language": "python", "code": code})
    assert [block.type for block in result.content] == ["text", "image"]
    assert base64.b64decode(result.content[1].data).startswith(b"\x89PNG")
    assert result.structured_content is None


@pytest.mark.parametrize("character", ["x", "😀", '"'])
def test_a_large_result_is_cut_to_under_a_mebibyte(user, character):
    reply = rpc(user, "tools/call", name="echo", arguments={"text": character * 2**20})
    assert 2**17 < len(reply.content) < 2**20
    assert "cut short" in reply.text


async def test_a_long_listing_comes_in_pages(project):
    tools = [project.http(f"t{n}", parameters={"description": "x" * 250_000}) for n in range(5)]
    async with host(project.admin, agent_id=project.agent(*tools)["id"]) as client:
        first = await client.list_tools()
        second = await client.list_tools(cursor=first.next_cursor)
    assert len(first.model_dump_json(exclude_none=True)) < 2**20
    assert [tool.name for tool in first.tools + second.tools][-5:] == [f"t{n}" for n in range(5)]


async def test_the_bridge_serves_the_same_tools_on_stdio(project, upstream):
    tool = project.http(execute={"headers": {"X-Key": "{{context:token}}"}})
    options = ["--agent", project.agent(tool)["id"]]
    async with bridge(project.admin, *options, mode="auto", TOOLBELT_CONTEXT_token="value") as client:
        assert (await client.list_tools()).tools[-1].name == "probe"
        assert not (await client.call_tool("probe", {})).is_error
    assert upstream.requests[0]["headers"]["x-key"] == "value"


async def test_the_bridge_says_why_it_cannot_serve(user):
    down = f"http://127.0.0.1:{free_port()}"
    for variables, cause in (
        ({"TOOLBELT_API_KEY": "tb_x"}, "unknown or revoked"),
        ({"TOOLBELT_URL": down}, down),
    ):
        async with bridge(user, **variables) as client:
            with pytest.raises(MCPError, match=cause):
                await client.list_tools()
