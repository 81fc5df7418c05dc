import json

import pytest

from toolbelt.client import model_apis
from toolbelt.errors import NotFound


def chat_call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def test_definitions_are_chosen_by_id(client):
    assert [each["function"]["name"] for each in client.tool_definitions("openai", "file.read")] == [
        "file_read"
    ]
    assert len(client.tool_definitions("anthropic")) == len(client.list_tools())
    with pytest.raises(NotFound):
        client.tool_definitions("anthropic", "nothing")


def test_every_call_gets_an_answer_whatever_goes_wrong(admin):
    admin.set_policy({"rules": [{"tool": "bash", "action": "deny"}, {"tool": "memory", "action": "ask"}]})
    cases = [
        ("echo", '{"a": "é"}', '{"a": "é"}'),
        ("time_now", "", "timestamp"),
        ("echo", '{"a": ', "Error: The arguments are not valid JSON"),
        ("echo", "[]", "Error: The arguments must be"),
        ("echo", '{"a": NaN}', "Error: "),
        ("", "{}", "Error: "),
        ("nothing", "{}", "Error: Unknown tool"),
        ("bash", '{"command": "ls"}', "Error: Tool execution denied"),
        ("memory", '{"operation": "list"}', "waiting for approval"),
    ]
    calls = [chat_call(str(n), name, arguments) for n, (name, arguments, _) in enumerate(cases)]
    replies = admin.answer(
        {"choices": [{"message": {"role": "assistant", "content": None, "tool_calls": calls}}]}
    )
    for number, (reply, (_, _, expected)) in enumerate(zip(replies, cases, strict=True)):
        assert (reply["role"], reply["tool_call_id"]) == ("tool", str(number))
        assert expected in reply["content"]


def test_a_response_without_calls_needs_no_answer(client):
    assert client.answer({"role": "assistant", "content": "Done", "tool_calls": None}) == []
    assert client.answer({"content": [{"type": "text", "text": "Done"}]}) == []
    with pytest.raises(TypeError):
        client.answer("Done")


def test_figures_past_the_limits_are_listed_but_not_shown(client):
    sizes = [model_apis.MAX_FIGURE_BYTES + 1] + [1] * (model_apis.MAX_FIGURES + 1)
    code = "mkdir -p outputs; " + "; ".join(
        f"head -c {s} /dev/zero >outputs/{n}.png" for n, s in enumerate(sizes)
    )
    call = {
        "type": "tool_use",
        "id": "t",
        "name": "code_execution",
        "input": {"language": "bash", "code": code},
    }
    (message,) = client.answer(call)
    text, *images = message["content"][0]["content"]
    assert len(json.loads(text["text"])["artifacts"]) == len(sizes)
    assert [image["source"]["data"] for image in images] == ["AA=="] * model_apis.MAX_FIGURES
