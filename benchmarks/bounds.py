"""Tries each limit just past it, and each input at ten times its usual size.

Run it as `python -m benchmarks.bounds [limits|growth]`.
The API and the worker run under a cap on memory, and every request under a cap on time.
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import measure, report, serial, service
from tests.bounds.limits import JSON, MIB, TRIED_ELSEWHERE, TRIED_ONLY_HERE, Limit, Sender, named
from tests.stack import Stack
from tests.web.sites import Answer, Site

CAP_BYTES = 1024 * MIB
CAP_SECONDS = 60
QUICK_SECONDS = 3
MAX_GROWTH = 20
"""Of the time, for ten times the input. Quadratic cost would be 100."""

SETTINGS = {
    "max_upload_mb": 64,
    "max_stored_mb": 100,
    "max_queued_calls": 20,
    "max_workspaces": 3,
    "sandbox_memory_mb": 256,
    "sandbox_processes": 100,
    "sandbox_file_mb": 256,
    "workspace_disk_mb": 300,
}
"""Lower than the defaults, which would take minutes to reach."""


def upload(sender: Sender, content: bytes | str, name: str = "file") -> Any:
    return sender.user.post("/api/v1/uploads", files={"file": (name, content)})


def transfer(sender: Sender, size: int) -> Any:
    return sender.user.put("/api/v1/workspaces/default/files/sent", content=bytes(size))


def stored(sender: Sender, size: int) -> Any:
    upload(sender, bytes(size // 2))
    return upload(sender, bytes(size - size // 2))


def waiting(sender: Sender, count: int) -> Any:
    sender.policy([{"action": "ask"}])
    return [sender.run("echo", text=str(number)) for number in range(count)][-1]


def workspaces(sender: Sender, count: int) -> Any:
    return [sender.user.execute("bash", {"command": ""}, workspace_id=f"w{n}") for n in range(count)][-1]


def shell(template: str) -> Callable[[Sender, int], Any]:
    return lambda sender, amount: sender.run("bash", command=template.format(amount))


def code(sender: Sender, language: str, source: str) -> Any:
    return sender.run("code_execution", language=language, code=source)


SET_BY_THE_OPERATOR = [
    Limit("Upload", 64 * MIB, "TOOLBELT_MAX_UPLOAD_MB", lambda s, n: upload(s, bytes(n))),
    Limit("Transfer", 64 * MIB, "TOOLBELT_MAX_UPLOAD_MB", transfer),
    Limit("Stored bytes", 100 * MIB, "TOOLBELT_MAX_STORED_MB", stored),
    Limit("Waiting calls", 20, "TOOLBELT_MAX_QUEUED_CALLS", waiting),
    Limit("Workspaces", 3, "TOOLBELT_MAX_WORKSPACES", workspaces),
    Limit("Sandbox memory", 256 * MIB, "256 MB", lambda s, n: code(s, "python", f"b'a' * {n}")),
    Limit("Sandbox processes", 100, "100", shell("for _ in $(seq {}); do sleep 9 & done; wait")),
    Limit("File in a sandbox", 256 * MIB, "256 MB", shell("truncate -s {} file")),
    Limit(
        "Workspace's disk",
        300,
        "300 MB",
        shell("for n in $(seq 1 30 {}); do head -c 50M /dev/zero >$n; done"),
    ),
    Limit(
        "A call's time", 1, "time", lambda s, n: s.user.execute("bash", {"command": f"sleep {n}"}, timeout=1)
    ),
    Limit("Document", 200 * MIB, "200 MB", lambda s, n: s.on_file(n, "document_to_markdown")),
]


def judged(sender: Sender, rules: int, command: str) -> Any:
    sender.policy([{"command": f"c{serial()} *", "action": "deny"} for _ in range(rules)])
    return sender.post("/api/v1/policy/check", tool="bash", args={"command": command})


def edit(sender: Sender, count: int) -> Any:
    sender.run("bash", command=f"seq {count} > edited; echo end >> edited")
    return sender.run("str_replace_editor", command="str_replace", path="edited", old_str="end", new_str="")


def convert(sender: Sender, rows: int) -> Any:
    made = upload(sender, f"name,count\n{lines('tea,{}', rows)}", "stock.csv").json()
    return sender.run("document_to_markdown", uploadId=made["uploadId"])


def mapped(sender: Sender, count: int) -> Any:
    sender.site.routes["/"] = Answer([{"n": number} for number in range(count)])
    mapping = {"numbers": {"map": [{"var": "output"}, {"var": "n"}]}}
    return sender.project.call(sender.tool(output_mapping=mapping).json())


def over_mcp(sender: Sender, size: int) -> Any:
    call = {"name": "echo", "arguments": {"text": "a" * size}}
    content = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    headers = JSON | {"accept": "application/json, text/event-stream"}
    return sender.user.post("/mcp", content=content, headers=headers)


def lines(template: str, count: int) -> str:
    """Different each time, so that nothing is cached."""
    start = serial()
    return "".join(template.format(start + number) + "\n" for number in range(count))


INPUTS: dict[str, tuple[int, Callable[[Sender, int], Any]]] = {
    "Characters of an argument": (1_000_000, lambda s, n: s.run("echo", text="a" * n)),
    "The same through /mcp": (1_000_000, over_mcp),
    "JSON values in a request": (20_000, lambda s, n: s.now(args=named(n))),
    "Lines of bash": (5000, lambda s, n: s.run("bash", command=lines(": {}", n))),
    "Characters in one line of bash": (200_000, lambda s, n: s.run("bash", command=": " + "a" * n)),
    "Lines of a here-document": (10_000, lambda s, n: s.run("bash", command=f"wc <<E\n{lines('{}', n)}E")),
    "Lines of Python": (2000, lambda s, n: code(s, "python", lines("x = {}", n))),
    "Lines of node": (2000, lambda s, n: code(s, "node", lines("x = {}", n))),
    "Lines of Rust": (100, lambda s, n: code(s, "rust", lines("fn f{}() {{}}", n) + "fn main() {}")),
    "Bytes of stdin": (1_000_000, lambda s, n: s.run("bash", command="wc -c", stdin="a" * n)),
    "Bytes of output": (5_000_000, shell("yes | head -c {}")),
    "Bytes of file.write": (1_000_000, lambda s, n: s.run("file.write", path="written", content="a" * n)),
    "Bytes of file.read": (1_000_000, lambda s, n: s.on_file(n, "file.read", encoding="base64")),
    "Lines of an edited file": (100_000, edit),
    "Bytes of an upload": (5_000_000, lambda s, n: upload(s, bytes(n))),
    "Bytes of a transfer": (5_000_000, transfer),
    "Items in memory": (10_000, lambda s, n: s.run("memory", operation="write", key="k", value=[0] * n)),
    "Rows of a converted CSV": (10_000, convert),
    "Bytes of an HTTP reply": (1_000_000, lambda s, n: s.served("http.get", Answer(b"a" * n))),
    "Paragraphs of a fetched page": (
        500,
        lambda s, n: s.served("web_fetch", Answer(lines("<p>No. {}</p>", n))),
    ),
    "Items of a mapped reply": (5000, mapped),
    "Rules": (200, lambda s, n: judged(s, n, "ls")),
    "Commands judged": (200, lambda s, n: judged(s, 200, lines("ls {}", n))),
}
"""Each with a size that is large but usual."""


@contextmanager
def capped(**settings: Any) -> Iterator[tuple[Stack, Callable[[], Sender]]]:
    """Also gives a function that makes a new organisation, with a warm sandbox."""
    with service(trusted_hosts="127.0.0.1", **settings) as stack, Site() as site:
        for process in (stack.api, *stack.workers):
            psutil.Process(process.pid).rlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

        def new_sender() -> Sender:
            user = stack.user()
            user.result("bash", command="")
            user.timeout = CAP_SECONDS
            return Sender(user, site)

        yield stack, new_sender


def peaks(stack: Stack) -> str:
    """The most memory that the API and the worker have held since this was last asked."""
    megabytes = []
    for process in (stack.api, *stack.workers):
        folder = Path(f"/proc/{process.pid}")
        megabytes.append(int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]) // 1024)
        (folder / "clear_refs").write_text("5")
    return "API {} MB, worker {} MB".format(*megabytes)


def limits() -> Iterator[bool]:
    with capped(**SETTINGS) as (stack, new_sender):
        shared = new_sender()
        for limit in (*TRIED_ONLY_HERE, *TRIED_ELSEWHERE, *SET_BY_THE_OPERATOR):
            sender = new_sender() if limit in SET_BY_THE_OPERATOR else shared
            started = time.perf_counter()
            refusal = limit.refusal(sender, limit.value + 1) or "ACCEPTED"
            seconds = time.perf_counter() - started
            fault = "UNCLEAR" if limit.says not in refusal else "SLOW" if seconds > QUICK_SECONDS else ""
            report(limit.name, f"{seconds * 1000:.0f} ms {fault}", peaks(stack), refusal[:160])
            yield not fault


def growth() -> Iterator[bool]:
    def cost_ms(send: Callable[[Sender, int], Any], amount: int) -> float:
        def accepted() -> None:
            reply = send(sender, amount)
            assert reply.is_success and '"error_code"' not in reply.text, reply.text[:500]

        return min(measure(accepted, 3, warm_up=1).samples_ms)

    with capped() as (stack, new_sender):
        sender = new_sender()
        for name, (usual, send) in INPUTS.items():
            small, large = cost_ms(send, usual), cost_ms(send, 10 * usual)
            linear = large / small <= MAX_GROWTH
            verdict = f"{large / small:.1f}x" + ("" if linear else " NOT LINEAR")
            report(f"{name}, {usual:,}", f"{small:.0f} ms, then {large:.0f} ms", verdict, peaks(stack))
            yield linear


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["limits", "growth"])
    part = parser.parse_args().part
    passed = [each for run in (limits, growth) if part in (None, run.__name__) for each in run()]
    print(f"{sum(passed)} of {len(passed)} passed")
    sys.exit(not all(passed))
