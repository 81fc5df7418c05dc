import re
from types import SimpleNamespace

import pytest
from anthropic.types import ToolParam
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

from tests.registry.project import Project
from toolbelt.tools.deferred import Index
from toolbelt.tools.export import exported_name, exported_schema

TOOLS = {
    "get_weather": "Look up the current weather for a city",
    "weatherAlerts": "Storm warnings",
    "send_email": "Send a message. Not for the weather, nor for any of the many other things people ask",
    "listGitHubIssues": "List the issues of a repository",
    "menu": "Café prices 今日の天気",
}


def test_search_ranks_by_name_then_description(project):
    for name, description in TOOLS.items():
        project.http(name, description=description)
    assert project.found("weather") == ["get_weather", "weatherAlerts", "send_email"]
    for query, best in (
        ("what is the weather in these cities?", "get_weather"),
        ("github issue", "listGitHubIssues"),
        ("repo", "listGitHubIssues"),
        ("sending emails", "send_email"),
        ("CAFE", "menu"),
        ("天気", "menu"),
    ):
        assert project.found(query)[0] == best, query
    assert project.found("zebra") == []
    assert project.found("") == list(TOOLS)


def test_activation_lasts_and_is_the_users_own(service, project):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    tool = project.http("get_weather", parameters=schema)
    [match] = project.execute("tool_search", {"query": "city"})["result"]
    assert match == {"id": "get_weather", "name": "get_weather", "description": "", "input_schema": schema}
    assert project.listed() == []
    assert "get_weather" in project.execute("tool_activate", {"toolId": match["id"]})["result"]
    assert (project.listed(), project.found("city")) == (["get_weather"], [])
    assert project.listed(service.user("agent", project.admin.organization_id, "colleague")) == []
    project.patch(tool, name="forecast")
    assert project.listed() == ["forecast"]
    assert project.admin.delete(f"{project.path}/tools/{tool['id']}").status_code == 204
    assert project.listed() == []
    assert project.execute("tool_activate", {"toolId": "forecast"})["error_code"] == "unknown_tool"


def test_one_action_or_a_whole_server_can_be_activated(project):
    project.mcp(actions=["add", "search"])
    assert project.execute("tool_activate", {"toolId": "wiki_add"})["success"]
    assert project.listed() == ["wiki_add"]
    assert project.execute("tool_activate", {"toolId": "wiki_missing"})["error_code"] == "unknown_tool"
    assert project.execute("tool_activate", {"toolId": "wiki"})["success"]
    assert project.listed() == ["wiki_add", "wiki_search"]


def test_an_agent_has_its_bound_tools_and_no_others(project):
    bound, server, other = project.http("bound"), project.mcp(actions=["whoami"]), project.http("other")
    project.mcp("unbound")
    agent_id = project.agent(bound, server)["id"]
    project.execute("tool_activate", {"toolId": "other"})
    assert project.listed(agent_id=agent_id, deferred=True) == ["bound", "wiki_whoami"]
    assert project.found("", agent_id=agent_id) == []
    for name in ("bound", "wiki_whoami", "echo"):
        assert project.admin.execute(name, agent_id=agent_id).json()["success"]
    for name in ("other", other["id"], "unbound_whoami"):
        assert project.execute(name, agent_id=agent_id)["error_code"] == "unknown_tool"
        assert not project.execute("tool_activate", {"toolId": name}, agent_id=agent_id)["success"]


def test_the_plain_listing_needs_no_user(service):
    listing = service.user("agent", user_id=None).get("/api/tools").json()
    assert listing.keys() == {"tools", "native", "total"}
    assert listing["total"] == len(listing["tools"]) == len(listing["native"])
    [bash] = [tool for tool in listing["tools"] if tool["id"] == "bash"]
    assert (bash["name"], bash["parameters"]) == ("Bash", bash["input_schema"])


@pytest.mark.parametrize(
    ("format", "shape"),
    [
        ("openai", ChatCompletionFunctionToolParam),
        ("openai-responses", FunctionToolParam),
        ("anthropic", ToolParam),
    ],
)
def test_every_exported_name_reaches_its_own_tool(project, format, shape):
    names = ["a.b", "a_b", "a b", "é", "x" * 60 + "1", "x" * 60 + "2"]
    for number, name in enumerate(names):
        project.http(name, f"/{number}", parameters={"oneOf": [{"properties": {"q": {}}}]})
    tools = project.listing(format=format, deferred=True)["tools"]
    TypeAdapter(list[shape]).validate_python(tools)
    exported = [tool.get("function", tool)["name"] for tool in tools]
    assert len(set(exported)) == len(exported)
    assert "oneOf" not in str(tools[-1])
    for number, name in enumerate(exported[-len(names) :]):
        assert project.execute(name)["result"]["path"] == f"/{number}"
    assert "time_now" in exported
    assert project.execute("time_now")["success"]


def test_no_tool_can_take_anothers_exported_name(user):
    project = Project(user, "http://127.0.0.1:1")
    project.http("a.b")
    body = {"name": exported_name("a.b"), "execute": {"url": project.upstream_url}}
    assert user.post(f"{project.path}/tools", json=body).status_code == 400


@given(
    st.sets(st.text("a._- é", min_size=1, max_size=4).map(lambda end: "x" * 46 + end) | st.text(min_size=1))
)
def test_exported_names_are_legal_and_distinct(ids):
    names = {exported_name(id) for id in ids}
    assert len(names) == len(ids)
    assert all(re.fullmatch("[A-Za-z0-9_-]{1,48}", name) for name in names)


def test_an_exported_schema_is_a_plain_object_whatever_a_server_sent():
    sent = {
        "anyOf": 5,
        "oneOf": [True, {"properties": []}],
        "properties": {"a": True, "b": False},
        "required": 1,
    }
    assert exported_schema(sent) == {"type": "object", "properties": {"a": {}}, "required": []}


WORDS = ["red", "green", "greenish", "blue"]


@given(st.lists(st.dictionaries(st.sampled_from("xyz"), st.frozensets(st.sampled_from(WORDS))), max_size=5))
def test_an_index_built_on_another_equals_a_new_one_and_leaves_the_other_alone(versions):
    made, indexes = {}, [Index([])]
    for version in versions:
        for id, words in version.items():
            tool = SimpleNamespace(id=id, name=id, description=" ".join(words), input_schema={})
            made.setdefault((id, words), tool)
        indexes.append(Index([made[pair] for pair in version.items()], indexes[-1]))
    for index in indexes:
        fresh = Index(index.tools.values())
        assert [index.matches(word) for word in WORDS] == [fresh.matches(word) for word in WORDS]


def test_a_tool_is_found_by_the_arguments_that_a_model_sees(project):
    schema = {"properties": {"quantity": {"type": "number"}, "currency": {"type": "string"}}}
    project.http(path="/{warehouse}", parameters=schema, preset_parameters={"currency": "EUR"})
    found = [project.found(word) for word in ("quantity", "warehouse", "currency")]
    assert found == [["probe"], ["probe"], []]
