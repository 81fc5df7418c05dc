import json
import socket

import mcp_types as types
import pytest

from tests.registry.project import Project
from tests.registry.upstream import ACTIONS, LONG_ACTION, Upstream
from tests.stack import eventually, free_port
from toolbelt.egress.fetch import MAX_BODY_BYTES
from toolbelt.errors import ToolError
from toolbelt.registry.mcp import session as mcp_session

TRANSPORTS = ["/mcp", "/old/mcp", "/sse"]


@pytest.mark.parametrize("path", [*TRANSPORTS, "/events"])
def test_every_page_is_listed_and_an_action_is_called(project, path):
    tool = project.mcp(path=path)
    assert project.listed(deferred=True) == [f"wiki_{action}" for action in ACTIONS]
    expected = {"content": [{"type": "text", "text": '{"sum": 3}'}], "structuredContent": {"sum": 3}}
    assert project.execute("wiki_add", {"a": 1, "b": 2})["result"] == expected
    assert project.call(tool, {"a": 1, "b": 2}, action="add").json() == expected
    assert project.call(tool, action="fail").status_code == 502
    assert project.execute("wiki_missing")["error"] == "Unknown tool: 'wiki_missing'"
    assert "action" in project.call(tool).json()["error"]["message"]


def test_denied_actions_win_for_listing_and_calling(project, upstream):
    tool = project.mcp(actions=["add", "whoami"], denied_actions=["whoami"])
    assert project.listed(deferred=True) == ["wiki_add"]
    assert project.found("credentials") == []
    for action in ("whoami", "search"):
        for name in (f"wiki_{action}", f"wiki_{action}@wiki", f"{tool['id']}/{action}"):
            assert project.execute(name)["error_code"] == "unknown_tool"
        assert project.call(tool, action=action).status_code == 404
    assert upstream.calls == []


@pytest.mark.parametrize("path", TRANSPORTS)
def test_a_connection_serves_one_user_with_one_credential(service, project, upstream, path):
    project.mcp(path=path, mcp={"headers": {"Authorization": "Bearer {{context:token}}"}})
    colleague = service.user("agent", project.admin.organization_id, "colleague")
    for user, token in ((None, "first"), (None, "second"), (colleague, "first"), (None, "first")):
        assert project.execute("wiki_whoami", user=user, tool_context={"token": token})["success"]
    sent = [call["headers"]["authorization"].split()[1] for call in upstream.calls]
    assert sent == ["first", "second", "first", "first"]
    connections = [call["session"] or call["port"] for call in upstream.calls]
    assert len(set(connections)) == 3
    assert connections[0] == connections[3]


def test_a_server_that_needs_context_is_listed_with_it(project):
    project.mcp(mcp={"headers": {"Authorization": "Bearer {{context:token}}"}})
    assert "Missing 'token'" in project.listing(deferred=True)["unavailable"][0]["error"]
    assert project.found("add numbers", tool_context={"token": "abc"})[0] == "wiki_add"
    project.admin.headers["X-Naturali-Context-token"] = "abc"
    assert "wiki_add" in project.listed(deferred=True)


def test_servers_that_are_down_silent_or_wrong_leave_the_rest_listed(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.mcp("silent", mcp={"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"})
        project.mcp("down", mcp={"url": f"http://127.0.0.1:{free_port()}/mcp"})
        project.mcp("locked", "/?status=401")
        project.mcp("page", "/?reply=hello&type=text/html")
        project.mcp()
        project.http()
        listing = project.listing(deferred=True)
        assert {"probe", "wiki_add"} <= {tool["id"] for tool in listing["tools"]}
        errors = {server["name"]: server["error"] for server in listing["unavailable"]}
        assert errors.keys() == {"silent", "down", "locked", "page"}
        assert "401" in errors["locked"]
        search = project.execute("tool_search", {"query": "add numbers"})
        assert (search["result"][0]["id"], "'down'" in search["notice"]) == ("wiki_add", True)
    assert project.execute("down_add")["error_code"] == "connection_failed"


def test_a_restarted_server_is_joined_again_unseen(trusted_user):
    port = free_port()
    project = Project(trusted_user, f"http://127.0.0.1:{port}")
    tools = [project.mcp(f"wiki{n}", path) for n, path in enumerate(TRANSPORTS)]
    for _ in range(2):
        with Upstream(port) as upstream:
            for tool in tools:
                assert project.call(tool, action="whoami").status_code == 200
            assert len(upstream.calls) == len(tools)


@pytest.mark.parametrize("path", TRANSPORTS)
def test_a_call_that_times_out_is_stopped_on_the_server(project, upstream, path):
    project.mcp(path=path)
    assert project.execute("wiki_whoami")["success"]
    assert project.execute("wiki_hang", timeout=0.3)["error_code"] == "timeout"
    eventually(lambda: upstream.hanging == 0)
    assert project.execute("wiki_whoami")["success"]


@pytest.mark.parametrize("path", TRANSPORTS)
def test_a_reply_past_the_limit_is_refused(project, path):
    project.mcp(path=path)
    assert project.execute("wiki_huge", {"a": MAX_BODY_BYTES + 1})["error_code"] == "too_large"


def test_an_action_whose_name_is_taken_gets_another(project, upstream):
    project.mcp("web", actions=["search", "add", LONG_ACTION])
    project.http("web_add")
    assert project.listed(deferred=True) == ["web_add", "web_add@web", "web_search@web", f"web_{LONG_ACTION}"]
    for tool in project.listing(deferred=True, format="anthropic")["tools"][-4:]:
        assert project.execute(tool["name"], {"a": 1, "b": 2})["success"]
    assert [call["name"] for call in upstream.calls] == ["add", "search", LONG_ACTION]
    assert json.loads(upstream.requests[0]["body"]) == {"a": 1, "b": 2}


def test_context_values_that_are_also_protocol_words_break_nothing(project):
    project.mcp()
    context = {"format": "text", "mode": "whoami", "sort": "name"}
    assert project.found("credentials", tool_context=context) == ["wiki_whoami"]
    assert project.execute("wiki_whoami", tool_context=context)["result"]["content"][0]["type"] == "text"


@pytest.mark.parametrize(("size", "cursor"), [(1, "again"), (mcp_session.MAX_ACTIONS + 1, None)])
async def test_a_listing_that_is_endless_or_too_long_is_refused(size, cursor):
    tools = [types.Tool(name=f"t{n}", input_schema={"type": "object"}) for n in range(size)]

    class Client:
        async def list_tools(self, **_):
            return types.ListToolsResult(tools=tools, next_cursor=cursor)

    with pytest.raises(ToolError, match="more than 5,000 tools or 500 pages"):
        await mcp_session._list(Client())
