"""What users do, as short visits that check their own results. `benchmarks.soak` plays them."""

import json
import os
from collections.abc import Callable
from typing import Any

from benchmarks.harness import serial
from benchmarks.registry import MODERN, SCHEMA, Host
from tests.registry.project import Project
from tests.stack import Stack

RULES = [
    {"command": "echo approved *", "action": "ask"},
    {"command": "shred *", "action": "deny"},
    {"filePath": "/etc/*", "action": "deny"},
]


class Tenant:
    """One organisation, with a policy, a project and a script."""

    def __init__(self, stack: Stack, upstream_url: str) -> None:
        self.user, self.upstream_url = stack.user(), upstream_url
        self.project = Project(self.user, upstream_url)
        self.project.rules(*RULES)
        secret = {"headers": {"Authorization": "Bearer {{context:token}}"}}
        self.project.http(execute=secret, parameters=SCHEMA, output_mapping={"m": {"var": "output.method"}})
        self.project.mcp()
        script = {"name": "greet", "description": "Greets", "runtime": "bash", "source": "echo hello"}
        self.api("POST", "/admin/server-tools", json=script)

    def api(self, method: str, path: str, **options: Any) -> Any:
        response = self.user.request(method, f"/api/v1{path}", **options)
        assert response.is_success, response.text
        return response

    def result(self, tool: str, args: dict[str, Any], **body: Any) -> Any:
        reply = self.user.execute(tool, args, timeout=120, **body).json()
        assert reply.get("success"), reply
        return reply["result"]

    def prints(self, expected: object, language: str, code: str, **args: Any) -> None:
        result = self.result("code_execution", {"language": language, "code": code, **args})
        assert result["stdout"] == f"{expected}\n", result


Visit = Callable[[Tenant, int], None]
"""Takes a number that no other visit has."""
WEIGHTS: dict[Visit, float] = {}


def visit(weight: float) -> Callable[[Visit], Visit]:
    def register(function: Visit) -> Visit:
        WEIGHTS[function] = weight
        return function

    return register


@visit(20)
def shell(tenant: Tenant, number: int) -> None:
    tool = "bash" if number % 3 else "shell.exec"
    assert tenant.result(tool, {"command": f"echo {number} | cat"})["stdout"] == f"{number}\n"


@visit(2)
def long_output(tenant: Tenant, number: int) -> None:
    assert tenant.result("shell.exec", {"command": "seq 200000"})["truncated"]


@visit(1)
def shell_restart(tenant: Tenant, number: int) -> None:
    tenant.result("bash", {"command": "sleep 600 &", "restart": True})


@visit(8)
def python(tenant: Tenant, number: int) -> None:
    tenant.prints(number, "python", f"last = {number}\nprint(last)", stateful=number % 2 == 0)


@visit(3)
def node(tenant: Tenant, number: int) -> None:
    tenant.prints(number, "node", f"console.log({number})", stateful=number % 2 == 0)


@visit(2)
def bash_program(tenant: Tenant, number: int) -> None:
    tenant.prints(number, "bash", f"echo {number}")


@visit(0.7)
def rust(tenant: Tenant, number: int) -> None:
    tenant.prints(number, "rust", f'fn main() {{ println!("{number}"); }}')


@visit(2)
def artifact(tenant: Tenant, number: int) -> None:
    command = f"mkdir -p outputs; echo {number} > outputs/{number}.txt"
    made = tenant.result("code_execution", {"language": "bash", "code": command})["artifacts"]
    [ours] = [each for each in made if each["name"].endswith(f"{number}.txt")]
    assert tenant.user.get(ours["url"]).text == f"{number}\n"
    tenant.result("file.remove", {"path": f"outputs/{number}.txt"})


@visit(8)
def files_and_editor(tenant: Tenant, number: int) -> None:
    path = f"notes/{number}.txt"
    tenant.result("file.write", {"path": path, "content": "one\ntwo\n"})
    edit = {"command": "str_replace", "path": path, "old_str": "two", "new_str": "three"}
    tenant.result("str_replace_editor", edit)
    assert "three" in json.dumps(tenant.result("file.read", {"path": path}))
    tenant.result("file.remove", {"path": path})


@visit(3)
def memory(tenant: Tenant, number: int) -> None:
    tenant.result("memory", {"operation": "write", "key": str(number), "value": number})
    assert tenant.result("memory", {"operation": "delete", "key": str(number)})["deleted"]


@visit(2)
def transfer(tenant: Tenant, number: int) -> None:
    route, content = f"/workspaces/default/files/{number}.bin", os.urandom(1_500_000)
    tenant.api("PUT", route, content=content)
    assert tenant.api("GET", route).content == content
    tenant.result("file.remove", {"path": f"{number}.bin"})


@visit(4)
def upload_and_convert(tenant: Tenant, number: int) -> None:
    table = "name,count\n" + f"tea,{number}\n" * (5000 if number % 5 == 0 else 50)
    upload_id = tenant.api("POST", "/uploads", files={"file": ("stock.csv", table)}).json()["uploadId"]
    assert str(number) in tenant.result("document_to_markdown", {"uploadId": upload_id})["markdown"]
    tenant.api("DELETE", f"/uploads/{upload_id}")


@visit(5)
def web(tenant: Tenant, number: int) -> None:
    url = f"{tenant.upstream_url}/page?type=text/html&reply=<p>Page{number}</p>"
    assert f"Page{number}" in json.dumps(
        tenant.result("http.get" if number % 2 else "web_fetch", {"url": url})
    )
    tenant.result("web_search", {"query": f"Page{number}", "mode": "indexed"})


@visit(3)
def proxied(tenant: Tenant, number: int) -> None:
    command = f"curl -sS --noproxy '' '{tenant.upstream_url}/page?reply={number}'"
    assert tenant.result("shell.exec", {"command": command})["stdout"] == str(number)


@visit(6)
def registered(tenant: Tenant, number: int) -> None:
    scope = {"project_id": tenant.project.id, "tool_context": {"token": f"secret-{number % 7}"}}
    assert tenant.result("probe", {"city": "Oslo"}, **scope)["m"]
    assert tenant.result("wiki_add", {"a": number, "b": 1}, **scope)["structuredContent"]["sum"] == number + 1
    assert tenant.result("tool_search", {"query": "add numbers"}, **scope)


@visit(1)
def registry_change(tenant: Tenant, number: int) -> None:
    tool = tenant.project.http(f"passing{number}")
    assert tenant.project.call(tool).is_success
    assert tenant.user.delete(f"{tenant.project.path}/tools/{tool['id']}").is_success


@visit(0.7)
def script(tenant: Tenant, number: int) -> None:
    assert "hello" in tenant.result("greet", {})


@visit(5)
def mcp_endpoint(tenant: Tenant, number: int) -> None:
    Host(tenant.user).bash_over_mcp(MODERN if number % 2 else "2025-11-25")


@visit(4)
def approval(tenant: Tenant, number: int) -> None:
    assert tenant.user.execute("bash", {"command": "shred notes"}).status_code == 403
    asked = tenant.user.execute("shell.exec", {"command": f"echo approved {number}"}).json()
    decision, status = ("approve", "succeeded") if number % 2 else ("deny", "denied")
    tenant.api("POST", f"/beta/approvals/{asked['approval_id']}/{decision}")
    assert tenant.user.wait(asked["execution_id"])["status"] == status


@visit(3)
def cancel(tenant: Tenant, number: int) -> None:
    """It leaves the event stream in the middle, as a closed browser tab does."""
    route = "/executions/" + tenant.user.submit("shell.exec", {"command": "echo started; sleep 600"})
    with tenant.user.stream("GET", f"/api/v1{route}/events") as events:
        assert "event: stdout" in events.iter_lines()
    tenant.api("POST", f"{route}/cancel")
    assert tenant.api("GET", f"{route}?wait=60").json()["status"] == "cancelled"


@visit(3)
def timeout(tenant: Tenant, number: int) -> None:
    tool, args = [
        ("bash", {"command": "sleep 600"}),
        ("code_execution", {"language": "python", "code": "import time; time.sleep(600)"}),
        ("http.get", {"url": f"{tenant.upstream_url}/hang"}),
    ][number % 3]
    assert tenant.user.wait(tenant.user.submit(tool, args, timeout=0.5))["error_code"] == "timeout"


@visit(4)
def event_stream(tenant: Tenant, number: int) -> None:
    execution_id = tenant.user.submit("shell.exec", {"command": f"echo first; sleep 0.2; echo {number}"})
    assert f"{number}\\n" in tenant.api("GET", f"/executions/{execution_id}/events").text


@visit(1.5)
def passing_workspace(tenant: Tenant, number: int) -> None:
    tenant.result("bash", {"command": "seq 1000 > kept"}, workspace_id=str(number))
    tenant.api("POST", f"/workspaces/{number}/snapshots")
    tenant.api("DELETE", f"/workspaces/{number}")


@visit(2)
def listings(tenant: Tenant, number: int) -> None:
    for route in ("/tools", "/executions", "/workspaces", "/beta/approvals", "/admin/audit"):
        tenant.api("GET", route)


def play(chosen: Visit, tenant: Tenant) -> None:
    chosen(tenant, serial())
