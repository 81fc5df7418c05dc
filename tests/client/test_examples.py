"""The examples, run as a user would, with a scripted model behind the real SDKs."""

import base64
import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.convert.documents import pdf, sheet_of
from tests.stack import OPERATOR_KEY
from tests.web.sites import Answer, Site

EXAMPLES = Path(__file__).parents[2] / "examples"
PNG = b"\x89PNG"
ANALYSIS = {
    "language": "python",
    "code": "import os, pandas\nsales = pandas.read_excel('sales.xlsx')\nprint(sales.amount.sum())\n"
    "os.makedirs('outputs', exist_ok=True)\nsales.plot.bar(x='region').figure.savefig('outputs/chart.png')",
}


def claude(seen):
    request = json.loads(seen.body)
    assert [tool["name"] for tool in request["tools"] if tool["input_schema"]] == ["code_execution", "bash"]
    block = {"type": "tool_use", "id": "toolu_1", "name": "code_execution", "input": ANALYSIS}
    if len(request["messages"]) > 1:
        _, asked, answered = request["messages"]
        (result,) = answered["content"]
        assert (asked["content"][0]["id"], answered["role"]) == (result["tool_use_id"], "user")
        block = {
            "type": "text",
            "text": conclusion(result["content"][0], result["content"][1]["source"]["data"]),
        }
    return Answer({"id": "msg_1", "type": "message", "role": "assistant", "content": [block]})


def gpt(seen):
    request = json.loads(seen.body)
    assert [tool["name"] for tool in request["tools"] if tool["parameters"]] == ["code_execution", "bash"]
    item = {
        "type": "function_call",
        "call_id": "c1",
        "name": "code_execution",
        "arguments": json.dumps(ANALYSIS),
    }
    if len(request["input"]) > 1:
        _, asked, answered = request["input"]
        assert (asked["call_id"], answered["type"]) == (answered["call_id"], "function_call_output")
        text = conclusion(answered["output"][0], answered["output"][1]["image_url"].partition(";base64,")[2])
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return Answer({"id": "resp_1", "object": "response", "output": [item]})


def conclusion(text_block, figure):
    assert base64.b64decode(figure).startswith(PNG)
    return f"Sales came to {json.loads(text_block['text'])['stdout'].strip()}."


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
def test_an_agent_analyses_a_spreadsheet_and_draws_a_chart(admin_cli, admin, tmp_path, vendor):
    (tmp_path / "sales.xlsx").write_bytes(sheet_of([["region", "amount"], ["north", 120], ["south", 85]]))
    with Site() as model:
        model.routes = {"/v1/messages": claude, "/responses": gpt}
        admin_cli.environment |= {
            f"{vendor.upper()}_BASE_URL": model.url,
            f"{vendor.upper()}_API_KEY": "scripted",
            "no_proxy": "127.0.0.1",
        }
        out, _ = admin_cli.finish(admin_cli.python(EXAMPLES / f"{vendor}_agent.py", "sales.xlsx"))
    assert out == "Sales came to 205.\n"
    assert (tmp_path / "chart.png").read_bytes().startswith(PNG)
    assert admin.list_workspaces() == []


@pytest.mark.parametrize(
    ("answer", "said", "kept"), [(b"n\n", "still need", True), (b"y\n", "succeeded", False)]
)
def test_the_approval_flow_follows_the_decision(cli, answer, said, kept):
    cli.environment["TOOLBELT_API_KEY"] = OPERATOR_KEY
    out, _ = cli.finish(cli.python(EXAMPLES / "approval_flow.py", stdin=subprocess.PIPE), answer)
    assert said in out
    assert ("notes.txt" in out.splitlines()[-1]) == kept


def test_the_batch_conversion_goes_on_past_a_bad_file(cli, convert_image, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.pdf").write_bytes(pdf(["The minutes of the meeting"]))
    (tmp_path / "in/empty.docx").touch()
    out, _ = cli.finish(cli.python(EXAMPLES / "batch_conversion.py", "in", "out"))
    assert sorted(out.splitlines()) == ["'a.pdf' converted", "'empty.docx' failed: document_empty"]
    assert "The minutes" in (tmp_path / "out/a.pdf.md").read_text()


def test_the_manuals_examples_run(admin_cli, convert_image, tmp_path):
    """All but the model loop, which the agents above cover."""
    blocks = re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / "docs/client.md").read_text(), re.DOTALL)
    (tmp_path / "report.pdf").write_bytes(pdf(["Sales rose in the north"]))
    (tmp_path / "manual.py").write_text("\n".join(block for block in blocks if "Anthropic()" not in block))
    out, _ = admin_cli.finish(admin_cli.python("manual.py"))
    assert "Sales rose in the north" in out
