"""Registered tools, `/mcp` and `tool_search`: `python -m benchmarks.registry`."""

import json
import random
from collections.abc import Callable
from typing import Any

from benchmarks.harness import Caller, Timing, measure, report, serial, service
from tests.registry.project import Project
from tests.registry.upstream import Upstream
from tests.stack import User

TOOLS = 5000
VERBS = ["get", "list", "create", "update", "delete", "search", "export", "archive", "send", "count"]
NOUNS = [
    "invoice",
    "customer",
    "ticket",
    "order",
    "shipment",
    "report",
    "user",
    "payment",
    "repository",
    "event",
]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
MODERN = "2026-07-28"


def in_turn(actions: dict[str, Callable[[], Any]], rounds: int = 10) -> dict[str, Timing]:
    """Short turns give every action the same share of the machine's noise."""
    samples: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            samples[name] += measure(action, 30).samples_ms
    return {name: Timing(taken) for name, taken in samples.items()}


class Host(Caller):
    def bash_over_mcp(self, version: str) -> None:
        number = serial()
        params: dict[str, Any] = {"name": "bash", "arguments": {"command": f"echo {number}"}}
        headers = {"accept": "application/json, text/event-stream", "mcp-protocol-version": version}
        if version == MODERN:
            headers |= {"mcp-method": "tools/call", "mcp-name": "bash"}
            meta = {"protocolVersion": version, "clientCapabilities": {}}
            params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        self._connection.request("POST", "/mcp", body.encode(), self._headers | headers)
        reply = self._connection.getresponse().read()
        result = json.loads(reply[reply.index(b"{") :])["result"]
        assert result["structuredContent"]["stdout"] == f"{number}\n"


def calls(user: User, upstream: Upstream) -> None:
    caller, project = Host(user), Project(user, upstream.url)
    secret = {"headers": {"Authorization": "Bearer benchmark-secret"}}
    project.http("plain", execute=secret)
    project.http("mapped", execute=secret, parameters=SCHEMA, output_mapping={"m": {"var": "output.method"}})
    project.mcp(mcp=secret)

    def registered(name: str, **args: Any) -> Callable[[], Any]:
        return lambda: caller.call(name, args, project_id=project.id)

    timings = in_turn(
        {
            "Warm bash": caller.bash,
            "Registered HTTP call": registered("plain", city="Oslo"),
            "The same with a schema and a mapping": registered("mapped", city="Oslo"),
            f"bash through /mcp ({MODERN})": lambda: caller.bash_over_mcp(MODERN),
            "bash through /mcp (2025-11-25)": lambda: caller.bash_over_mcp("2025-11-25"),
            "Registered MCP call, with the server's own time": registered("wiki_add", a=1, b=2),
        }
    )
    for name, timing in timings.items():
        target = "target 1.5" if name.startswith(("Registered HTTP", "The same", "bash through")) else ""
        report(name, timing, f"{timing.median / timings['Warm bash'].median:.2f} bash calls", target)


def search(user: User, upstream: Upstream) -> None:
    caller, project, chance = Caller(user), Project(user, upstream.url), random.Random(1)
    words = [f"{noun}{letter}" for noun in NOUNS for letter in "abcdefghijklmnopqrstuvwxyz"]
    for number in range(TOOLS):
        verb, noun = chance.choice(VERBS), chance.choice(NOUNS)
        description = f"{verb} a {noun} record by id, with {' '.join(chance.sample(words, 12))}"
        tool = {"name": f"{verb}_{noun}_{number}", "description": description, "parameters": SCHEMA}
        assert caller.post(f"{project.path}/tools", tool | {"execute": {"url": upstream.url}})["id"]

    def find() -> None:
        query = f"{chance.choice(VERBS)} the {chance.choice(NOUNS)} record by id for a city"
        assert len(caller.call("tool_search", {"query": query}, project_id=project.id)) == 10

    report(f"First tool_search over {TOOLS:,} tools", measure(find, 1, warm_up=0))
    report(f"tool_search over {TOOLS:,} tools", measure(find), "", "target 20 ms")
    after_changes = []
    for number in range(5):
        project.http(f"new{number}")
        after_changes += measure(find, 1, warm_up=0).samples_ms
    report("The same, just after a tool is added", Timing(after_changes))


if __name__ == "__main__":
    with service(trusted_hosts="127.0.0.1") as stack, Upstream() as mock:
        calls(stack.user(), mock)
        search(stack.user(), mock)
