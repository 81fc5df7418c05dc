"""Every native tool through REST, MCP, the client and the CLI: `python -m benchmarks.interfaces [TOOL ...]`.

Each call has new input. Whatever it needs first, such as a file to remove, is made outside the timing.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Caller, Timing, docker_exec, measure, serial, service
from tests.stack import User
from tests.web.sites import Answer, Site
from toolbelt import Client
from toolbelt.tools.export import exported_name
from toolbelt.tools.native import native_tools

SIZES = {"small": 100, "large": 200_000}
"""Characters of input or output. A listing has a five-hundredth as many entries."""
PROTOCOL = "2026-07-28"
TOOLBELT = str(Path(sys.executable).with_name("toolbelt"))

Json = dict[str, Any]
Interface = Callable[[str, Json], None]


def prose(size: int) -> str:
    words = [f"w{random.randrange(100_000):05} " for _ in range(size // 7)]
    return "\n".join("".join(words[at : at + 12]) for at in range(0, len(words), 12))


def page(size: int) -> str:
    body = "".join(f"<p>{line}.</p>" for line in prose(size).splitlines())
    return f"<html><title>Notes</title><body><article>{body}</article></body></html>"


class Inputs:
    """The arguments for one call of each tool."""

    def __init__(self, client: Client, site: Site, project_id: str) -> None:
        self._client, self._site = client, site
        for number in range(50):
            fields: Any = {"execute": {"url": f"{site.url}/sink"}, "description": prose(100)}
            client.register_tool(project_id, f"tool{number}", **fields)
        site.routes["/sink"] = Answer({"ok": True})
        hits = [{"title": "Tea", "url": f"{site.url}/{n}", "content": prose(200)} for n in range(10)]
        site.routes["/search"] = Answer({"results": hits})

        def shell(size: int) -> Json:
            return {"command": f"wc -c; echo {serial()}", "stdin": prose(size)}

        self.sized: dict[str, Callable[[int], Json]] = {
            "echo": lambda size: {"text": prose(size)},
            **dict.fromkeys(("bash", "shell.exec", "shell.eval"), shell),
            "code_execution": lambda size: {"language": "python", "code": f"print(len({prose(size)!r}))"},
            "file.write": lambda size: {"path": "written", "content": prose(size)},
            "file.read": lambda size: {"path": self._file(size)},
            "file.remove": lambda size: {"path": self._file(size)},
            "file.list": lambda size: {"path": self._folder(size // 500 + 1)},
            "str_replace_editor": self._edit,
            "memory": lambda size: {"operation": "write", "key": "key", "value": prose(size)},
            **dict.fromkeys(("http.get", "web_fetch", "url_to_markdown"), self._url),
            "http.post": lambda size: {"url": f"{site.url}/sink", "body": prose(size)},
            "document_to_markdown": lambda size: {
                "uploadId": client.upload(page(size).encode(), "a.html").id
            },
            "web_search": lambda size: {"query": f"tea {serial()}", "limit": min(size // 100, 10)},
            "tool_search": lambda size: {"query": f"tool {prose(min(size, 1900))}"},
        }
        self.unsized: dict[str, Callable[[int], Json]] = {
            **dict.fromkeys(("time.now", "system.info", "system.env"), lambda _: {}),
            "file.exists": lambda _: {"path": str(serial())},
            "tool_activate": lambda _: {"toolId": f"tool{random.randrange(50)}"},
        }

    def _file(self, size: int, ending: str = "") -> str:
        self._client.execute("file.write", {"path": "sample", "content": prose(size) + ending}).unwrap()
        return "sample"

    def _edit(self, size: int) -> Json:
        path = self._file(size, "\nmark\n")
        return {"command": "str_replace", "path": path, "old_str": "mark", "new_str": str(serial())}

    def _folder(self, entries: int) -> str:
        self._client.bash(f"mkdir -p d{entries} && touch d{entries}/{{1..{entries}}}.txt")
        return f"d{entries}"

    def _url(self, size: int) -> Json:
        self._site.routes["/page"] = Answer(page(size), headers={"Content-Type": "text/html; charset=utf-8"})
        self._site.seen.clear()
        return {"url": f"{self._site.url}/page?{serial()}"}


def interfaces(
    user: User, client: Client, project_id: str, environment: dict[str, str]
) -> dict[str, Interface]:
    caller = Caller(user)

    def mcp(tool: str, args: Json) -> None:
        meta = {"protocolVersion": PROTOCOL, "clientCapabilities": {}}
        name = exported_name(tool)
        params = {"name": name, "arguments": args}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        headers = {"accept": "application/json, text/event-stream", "mcp-protocol-version": PROTOCOL}
        headers |= {"mcp-method": "tools/call", "mcp-name": name}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        reply = caller.post(f"/mcp?project_id={project_id}", body, **headers)
        assert not reply["result"]["isError"], reply

    def cli(tool: str, args: Json) -> None:
        command = [TOOLBELT, "call", "--project", project_id, tool, "-"]
        subprocess.run(
            command, input=json.dumps(args).encode(), env=environment, stdout=subprocess.PIPE, check=True
        )

    return {
        "REST": lambda tool, args: caller.call(tool, args, project_id=project_id),
        "MCP": mcp,
        "client": lambda tool, args: client.execute(tool, args, project_id=project_id).unwrap(),
        "CLI": cli,
    }


def timed(call: Interface, tool: str, make: Callable[[], Json], seconds: float) -> Timing:
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < 3 or time.perf_counter() < deadline:
        args = make()
        started = time.perf_counter()
        call(tool, args)
        samples.append((time.perf_counter() - started) * 1000)
    return Timing(samples)


def row(name: str, *cells: object) -> None:
    print(f"{name:<30}", *(f"{cell!s:>22}" for cell in cells), flush=True)


def cell(timing: Timing) -> str:
    return f"{timing.median:.1f} / {timing.p99:.1f} ({len(timing.samples_ms)})"


def processes(environment: dict[str, str]) -> None:
    def process(*command: str) -> str:
        return cell(
            measure(
                lambda: subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True), 15, 1
            )
        )

    row("toolbelt exec -- true", process(TOOLBELT, "exec", "--", "true"), "target: under 250")
    row(
        "python: import the client",
        process(sys.executable, "-c", "from toolbelt import Client"),
        "target: under 200",
    )
    with docker_exec() as run:
        row("docker-py exec, in process", cell(measure(lambda: run("true"), 15, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", help="All of them by default")
    parser.add_argument(
        "--seconds", type=float, default=0.25, help="For each cell. Give more for a sound p99"
    )
    options = parser.parse_args()
    with (
        Site() as site,
        service(trusted_hosts="127.0.0.1", search_provider="searxng", search_url=site.url) as stack,
        Client(stack.url, (user := stack.user()).key, user_id=user.user_id) as client,
    ):
        environment = os.environ | {"TOOLBELT_URL": stack.url, "TOOLBELT_API_KEY": user.key}
        environment["TOOLBELT_USER"] = user.user_id
        project_id = client.create_project("benchmark").id
        inputs, ways = Inputs(client, site, project_id), interfaces(user, client, project_id, environment)
        row("ms: median / p99 (calls)", *ways)
        for tool in options.tools or [tool.id for tool in native_tools().values() if tool.listed]:
            make = inputs.sized.get(tool) or inputs.unsized[tool]
            for label, size in SIZES.items() if tool in inputs.sized else [("", 0)]:
                ways["MCP"](tool, make(size))
                cells = [
                    cell(timed(way, tool, partial(make, size), options.seconds)) for way in ways.values()
                ]
                row(f"{tool} {label}", *cells)
        print()
        processes(environment)


if __name__ == "__main__":
    main()
