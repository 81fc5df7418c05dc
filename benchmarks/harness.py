"""What the benchmarks share: a real service, a lean HTTP caller, the `docker exec` peer, and timing."""

import http.client
import itertools
import json
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tests.stack import Stack, User
from toolbelt.sandbox import engine, images

_serials = itertools.count(int(time.time()) % 100_000 * 1000)


def serial() -> int:
    """A number that no call has used, in this run or the last."""
    return next(_serials)


@contextmanager
def service(**settings: Any) -> Iterator[Stack]:
    """Authentication, policy, the queue and durable commits are on, as they always are."""
    with engine.ensure_running() as address:
        os.environ["DOCKER_HOST"] = address
        images.ensure_image(engine.connect(), "python")
        with Stack(**settings) as stack:
            yield stack


class Caller:
    """One keep-alive connection from the standard library, which leaves the shared cores to the service."""

    def __init__(self, user: User, workspace_id: str = "default") -> None:
        self._connection = http.client.HTTPConnection(user.base_url.host, user.base_url.port)
        self._headers = {
            "authorization": f"Bearer {user.key}",
            "x-allternit-user-id": user.user_id,
            "content-type": "application/json",
        }
        self.workspace_id = workspace_id

    def post(self, path: str, body: Any, **headers: str) -> Any:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._connection.request("POST", path, content, self._headers | headers)
        return json.loads(self._connection.getresponse().read())

    def call(self, tool: str, args: dict[str, Any], **body: Any) -> Any:
        """The tool's result."""
        request = {"tool": tool, "args": args, "workspace_id": self.workspace_id, **body}
        reply = self.post("/api/v1/tools/execute", request)
        assert reply.get("success"), reply
        return reply["result"]

    def bash(self) -> None:
        """The warm `bash` call that other costs are stated in."""
        number = serial()
        assert self.call("bash", {"command": f"echo {number}"})["stdout"] == f"{number}\n"


@contextmanager
def docker_exec(image: str = "python") -> Iterator[Callable[..., str]]:
    """Runs a command in a warm container of our own image, through docker-py, and gives its output."""
    client = engine.connect()
    tag = images.ensure_image(client, image)
    container = client.containers.run(tag, ["sleep", "infinity"], detach=True, network_mode="none")

    def run(*command: str) -> str:
        exit_code, output = container.exec_run(list(command))
        assert exit_code == 0, output
        return str(output.decode())

    try:
        yield run
    finally:
        container.remove(force=True)


@dataclass(frozen=True)
class Timing:
    samples_ms: Sequence[float]
    per_second: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.samples_ms)

    @property
    def p99(self) -> float:
        return sorted(self.samples_ms)[int(len(self.samples_ms) * 0.99)]

    def __str__(self) -> str:
        return f"{self.median:.2f} ms (p99 {self.p99:.2f})"


def measure(
    action: Callable[[], Any], count: int = 200, warm_up: int = 3, pause_seconds: float = 0
) -> Timing:
    for _ in range(warm_up):
        action()
    samples = []
    for _ in range(count):
        if pause_seconds:
            time.sleep(pause_seconds)
        started = time.perf_counter()
        action()
        samples.append((time.perf_counter() - started) * 1000)
    return Timing(samples)


def measure_together(actions: Sequence[Callable[[], Any]], seconds: float = 5) -> Timing:
    """Each action is repeated by a thread of its own."""
    for action in actions:
        action()
    samples: list[float] = []
    failures: list[BaseException] = []
    started = time.perf_counter()

    def repeat(action: Callable[[], Any]) -> None:
        try:
            while (before := time.perf_counter()) < started + seconds:
                action()
                samples.append((time.perf_counter() - before) * 1000)
        except BaseException as error:
            failures.append(error)

    threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return Timing(samples, len(samples) / (time.perf_counter() - started))


def report(name: str, *cells: object) -> None:
    print(f"{name:<52}", *(f"{cell!s:<28}" for cell in cells), flush=True)
