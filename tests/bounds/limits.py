"""The limits of docs/limits.md that a request can pass, each with a way to send any amount."""

import json
import socket
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.harness import serial
from tests.registry.project import Project
from tests.web.sites import Answer, redirect

MIB = 2**20
JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Limit:
    name: str
    value: int
    says: str
    """What the refusal must hold."""
    send: Callable
    """Takes a `Sender` and an amount."""

    def refusal(self, sender, amount):
        """The error's text, or None if that amount was accepted."""
        reply = self.send(sender, amount)
        if isinstance(reply, str | None):
            return reply
        assert reply.status_code < 500 or "error_code" in reply.text, reply.text
        body = reply.json()
        return f"{body['error']}" if isinstance(body, dict) and body.get("error") else None


class Sender:
    """An admin with a project, and a `Site` that the service may reach."""

    def __init__(self, user, site):
        self.user, self.site, self.project = user, site, Project(user, site.url)

    def run(self, tool, /, **args):
        return self.user.execute(tool, args)

    def now(self, **body):
        return self.user.execute("time.now", **body)

    def post(self, path, **body):
        return self.user.post(path, json=body)

    def check(self, tool, /, **args):
        """Judged but not run."""
        return self.post("/api/v1/policy/check", tool=tool, args=args)

    def policy(self, rules):
        return self.user.put("/api/v1/policy", json={"rules": rules})

    def tool(self, name=None, execute=None, **fields):
        execute = {"url": self.site.url} | (execute or {})
        return self.post(f"{self.project.path}/tools", name=name or f"t{serial()}", execute=execute, **fields)

    def script(self, name=None, **fields):
        script = {"name": name or f"s{serial()}", "description": "", "runtime": "bash", "source": ":"}
        return self.post("/api/v1/admin/server-tools", **script | fields)

    def scripted(self, source, **args):
        return self.run(self.script(source=source).json()["name"], **args)

    def on_file(self, size, tool, **args):
        self.user.result("shell.exec", command=f"rm -f sized; truncate -s {size} sized")
        return self.run(tool, path="sized", **args)

    def served(self, tool, answer):
        self.site.routes["/served"] = answer
        return self.run(tool, url=f"{self.site.url}/served")


def nested(depth):
    return json.loads('{"a":' * depth + "0" + "}" * depth)


def named(count, value="v"):
    return {f"k{number}": value for number in range(count)}


def head(sender, size):
    start = b"GET /healthz HTTP/1.1\r\nhost: h\r\nconnection: close\r\nx-filler: "
    with socket.create_connection((sender.user.base_url.host, sender.user.base_url.port), 30) as connection:
        connection.sendall(start.ljust(size - 4, b"a") + b"\r\n\r\n")
        with connection.makefile("rb") as reply:
            answer = reply.read().decode()
    return None if answer.startswith("HTTP/1.1 200") else answer.rpartition("\r\n")[2]


def body(sender, size):
    content = b'{"tool": "time.now"}'.ljust(size)
    return sender.user.post("/api/v1/tools/execute", content=content, headers=JSON)


def values(sender, count):
    """Four are not in the list. What is inside a string does not count."""
    return sender.now(args={"text": '\\",[{\\' * count, "list": [0] * (count - 4)})


def user_id(sender, size):
    return sender.user.get("/api/v1/executions", headers={"x-allternit-user-id": "u" * size})


def wait(sender, seconds):
    return sender.user.get(f"/api/v1/executions/{sender.now().json()['execution_id']}?wait={seconds}")


def reason(sender, size):
    sender.policy([{"tool": "echo", "action": "ask"}])
    approval_id = sender.run("echo", text=str(serial())).json()["approval_id"]
    sender.policy([])
    return sender.post(f"/api/v1/beta/approvals/{approval_id}/deny", reason="r" * size)


def dependencies(sender, names):
    return sender.check("code_execution", language="python", code="", dependencies=names)


def bindings(sender, count):
    bound = [{"tool_id": sender.tool().json()["id"]}] * count
    return sender.post(f"{sender.project.path}/agents", name="a", tool_bindings=bound)


def actions(sender, count):
    server = {"name": f"m{serial()}", "type": "mcp", "mcp": {"url": sender.site.url}}
    return sender.post(f"{sender.project.path}/tools", **server, actions=list(named(count)))


def redirects(sender, count):
    sender.site.routes |= {f"/{n + 1}": redirect(str(n)) for n in range(count)} | {"/0": Answer("end")}
    return sender.run("http.get", url=f"{sender.site.url}/{count}")


def remember(sender, key="k", value=0):
    return sender.run("memory", operation="write", key=key, value=value)


def program(sender, size):
    return sender.run("code_execution", language="python", code="#" * size)


def search(sender, query):
    return sender.run("web_search", query=query, mode="indexed")


def url(sender, size):
    return f"{sender.site.url}/".ljust(size, "u")


TRIED_ONLY_HERE = [
    Limit("Request line and headers", MIB, "1 MiB", head),
    Limit("JSON depth", 200, "200 levels", lambda s, n: s.now(args=nested(n - 1))),
    Limit("JSON values", 500_000, "500,000", values),
    Limit("User id", 256, "256", user_id),
    Limit("Workspace id", 256, "256", lambda s, n: s.now(workspace_id="w" * n)),
    Limit("Label", 256, "256", lambda s, n: s.now(label="l" * n)),
    Limit("Context keys", 64, "64", lambda s, n: s.now(tool_context=named(n))),
    Limit("Context key", 64, "64", lambda s, n: s.now(tool_context={"k" * n: ""})),
    Limit("Context value", 16_384, "16384", lambda s, n: s.now(tool_context={"k": "v" * n})),
    Limit("Time limit", 86_400, "86400", lambda s, n: s.now(timeout=n)),
    Limit("A tool's own time limit", 86_400, "86400", lambda s, n: s.run("bash", command="", timeout=n)),
    Limit("Wait", 600, "600", wait),
    Limit("Page of executions", 200, "200", lambda s, n: s.user.get(f"/api/v1/executions?limit={n}")),
    Limit("Page of approvals", 200, "200", lambda s, n: s.user.get(f"/api/v1/beta/approvals?limit={n}")),
    Limit("Page of audit entries", 500, "500", lambda s, n: s.user.get(f"/api/v1/admin/audit?limit={n}")),
    Limit("Page of workspaces", 1000, "1000", lambda s, n: s.user.get(f"/api/v1/workspaces?limit={n}")),
    Limit("Program", 4_000_000, "4,000,000", program),
    Limit("Command", 4_000_000, "4,000,000", lambda s, n: s.check("bash", command="#" * n)),
    Limit("Dependencies", 100, "100", lambda s, n: dependencies(s, list(named(n)))),
    Limit("Dependency", 200, "200", lambda s, n: dependencies(s, ["d" * n])),
    Limit("Path", 4096, "4096", lambda s, n: s.check("file.read", path="p" * n)),
    Limit("Rule's pattern", 1000, "1000", lambda s, n: s.policy([{"command": "c" * n, "action": "ask"}])),
    Limit("Rule's wildcards", 20, "20", lambda s, n: s.policy([{"tool": "t*" * n, "action": "ask"}])),
    Limit(
        "Request headers of http.get",
        100,
        "100",
        lambda s, n: s.check("http.get", url=s.site.url, headers=named(n)),
    ),
    Limit("Reason for a denial", 2000, "2000", reason),
    Limit("Tool's name", 128, "128", lambda s, n: s.tool("n" * n)),
    Limit("Tool's description", 16_384, "16384", lambda s, n: s.tool(description="d" * n)),
    Limit("Tool's URL", 8192, "8192", lambda s, n: s.tool(execute={"url": url(s, n)})),
    Limit("Tool's headers", 64, "64", lambda s, n: s.tool(execute={"headers": named(n)})),
    Limit("Tool's header", 16_384, "16,384", lambda s, n: s.tool(execute={"headers": {"h": "v" * n}})),
    Limit("Tool's context keys", 100, "100", lambda s, n: s.tool(context_keys=list(named(n)))),
    Limit("Allowed actions", 1000, "1000", actions),
    Limit("Agent's tools", 1000, "1000", bindings),
    Limit("Script's source", MIB, "1048576", lambda s, n: s.script(source="#" * n)),
    Limit("Script's variables", 64, "64", lambda s, n: s.script(env=named(n))),
    Limit("Script's variable", 16_384, "16384", lambda s, n: s.script(env={"K": "v" * n})),
    Limit("Script's time limit", 3600, "3600", lambda s, n: s.script(timeout_secs=n)),
    Limit("tool_search query", 2000, "2000", lambda s, n: s.run("tool_search", query="q" * n)),
]

TRIED_ELSEWHERE = [
    Limit("Request body", 32 * MIB, "32 MiB", body),
    Limit("file.read", 10 * MIB, "10,485,760", lambda s, n: s.on_file(n, "file.read", encoding="base64")),
    Limit(
        "Editor",
        32 * MIB,
        "33,554,432",
        lambda s, n: s.on_file(n, "str_replace_editor", command="insert", insert_line=0, new_str=""),
    ),
    Limit("Memory key", 512, "512", lambda s, n: remember(s, key="k" * n)),
    Limit("Memory value", MIB, "1 MiB", lambda s, n: remember(s, value="v" * (n - 2))),
    Limit(
        "Rules",
        2000,
        "2000",
        lambda s, n: s.policy([{"command": f"c{i} *", "action": "ask"} for i in range(n)]),
    ),
    Limit("HTTP reply", 10 * MIB, "10 M", lambda s, n: s.served("http.get", Answer(b"a" * n))),
    Limit("Redirects", 10, "10", redirects),
    Limit("web_search query", 2000, "2000", lambda s, n: search(s, "q" * n)),
    Limit("Depth of a definition", 64, "64", lambda s, n: s.tool(preset_parameters=nested(n))),
    Limit(
        "Part of a definition",
        262_144,
        "262,144",
        lambda s, n: s.tool(preset_parameters={"a": "v" * (n - 9)}),
    ),
    Limit("Script's arguments", 128_000, "128,000", lambda s, n: s.scripted(":", a="v" * (n - 9))),
    Limit("Script's output", 1_000_000, "1,000,000", lambda s, n: s.scripted(f"yes | head -c {n}")),
]
