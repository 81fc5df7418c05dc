"""Shell and code over HTTP, beside `docker exec` in the same run. Name parts to run only those."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import chain

import psutil

from benchmarks import peers
from benchmarks.harness import Caller, Timing, docker_exec, measure, measure_together, report, serial, service
from tests.stack import Stack
from toolbelt.sandbox import engine, images

Run = Callable[[str], str]

ROUNDS = 5
ECHO = "echo {}"
PYTHON = "print({} * 1)"
NODE = "console.log(String({} * 1))"
RUST = 'fn main() {{ println!("{{}}", {}u64); }}'
COMPILE_AND_RUN = 'printf %s "$1" > /tmp/main.rs && rustc -o /tmp/main /tmp/main.rs && /tmp/main'


def checked(run: Run, template: str, number: int | None = None) -> Callable[[], None]:
    """A program that prints a new number each time, unless one is given."""

    def action() -> None:
        expected = number or serial()
        assert run(template.format(expected)).strip() == str(expected)

    return action


def shell(caller: Caller, tool: str = "bash") -> Run:
    return lambda command: str(caller.call(tool, {"command": command})["stdout"])


def code(caller: Caller, language: str) -> Run:
    return lambda source: str(caller.call("code_execution", {"language": language, "code": source})["stdout"])


def compare(
    name: str, ours: Run, theirs: Run, template: str, count: int, pause: float = 0, number: int | None = None
) -> None:
    """The two take turns, so that a slow spell of the machine falls on both."""
    samples: tuple[list[float], list[float]] = ([], [])
    for turn in range(ROUNDS):
        for run, total, taken in zip((ours, theirs), (count, min(count, 40)), samples, strict=True):
            warm_up = 0 if turn and pause else 2
            taken += measure(checked(run, template, number), total // ROUNDS, warm_up, pause).samples_ms
    mine, peer = map(Timing, samples)
    report(name, mine, peer, f"{peer.median / mine.median:.1f}x")


def latency(stack: Stack) -> None:
    caller = Caller(stack.user())
    with docker_exec() as run:
        compare("Warm bash", shell(caller), partial(run, "bash", "-c"), ECHO, 1000)
        compare("bash after a 2 s pause", shell(caller), partial(run, "bash", "-c"), ECHO, 10, pause=2)
        compare("shell.exec", shell(caller, "shell.exec"), partial(run, "sh", "-c"), ECHO, 500)
        compare("Python, a new program", code(caller, "python"), partial(run, "python3", "-c"), PYTHON, 300)
        pandas = "import pandas; print(pandas.Series([{}]).sum())"
        compare("Python with pandas", code(caller, "python"), partial(run, "python3", "-c"), pandas, 15)


def languages(stack: Stack) -> None:
    caller = Caller(stack.user())
    with docker_exec("node") as run:
        compare(
            "node, a new program, 1 s apart", code(caller, "node"), partial(run, "node", "-e"), NODE, 15, 1
        )
    with docker_exec("rust") as run:
        theirs = partial(run, "sh", "-c", COMPILE_AND_RUN, "sh")
        compare("Rust, a new program", code(caller, "rust"), theirs, RUST, 15)
        compare("Rust, a repeated program", code(caller, "rust"), theirs, RUST, 30, number=serial())


def throughput(stack: Stack) -> None:
    for count in (8, 64):
        user = stack.user()
        mine = measure_together([checked(shell(Caller(user, f"w{n}")), ECHO) for n in range(count)])
        with ExitStack() as containers:
            runs = [containers.enter_context(docker_exec()) for _ in range(8)]
            peer = measure_together([checked(partial(runs[n % 8], "bash", "-c"), ECHO) for n in range(count)])
        report(
            f"Calls a second, {count} callers in {count} workspaces",
            f"{mine.per_second:.0f}/s",
            f"{peer.per_second:.0f}/s",
            f"{mine.per_second / peer.per_second:.1f}x",
            f"{mine}, or {mine.p99 / mine.median:.1f} medians",
        )


def first_call(stack: Stack) -> None:
    caller, client = Caller(stack.user()), engine.connect()
    image = images.ensure_image(client, "python")

    def ours(source: str) -> str:
        caller.workspace_id = f"new{serial()}"
        return code(caller, "python")(source)

    def theirs(source: str) -> str:
        return str(
            client.containers.run(image, ["python3", "-c", source], remove=True, network_mode="none").decode()
        )

    mine = measure(checked(ours, PYTHON), 9, warm_up=1, pause_seconds=1.5)
    peer = measure(checked(theirs, PYTHON), 9, warm_up=1)
    report("First call in a new workspace; docker run --rm", mine, peer, f"{peer.median / mine.median:.1f}x")


def rivals(stack: Stack) -> None:
    caller = Caller(stack.user())
    for name, start in (("llm-sandbox", peers.llm_sandbox), ("SWE-ReX", peers.swe_rex)):
        with start() as peer:
            if peer.shell:
                compare(f"Stateful shell; {name}", shell(caller), peer.shell, ECHO, 300)
            compare(f"One-shot command; {name}", shell(caller, "shell.exec"), peer.one_shot, ECHO, 300)
            compare(f"Python; {name}", code(caller, "python"), peer.python, PYTHON, 300)


def idle(stack: Stack) -> None:
    caller = Caller(stack.user())
    caller.bash()
    code(caller, "python")("pass")
    time.sleep(5)
    firsts = [psutil.Process(container.attrs["State"]["Pid"]) for container in stack.containers()]
    sandboxes = [[first, *first.children(recursive=True)] for first in firsts]
    api, worker, redis = (
        psutil.Process(process.pid) for process in (stack.api, stack.workers[0], stack.redis)
    )

    def cpu_seconds() -> float:
        return float(
            sum(sum(process.cpu_times()[:2]) for process in (api, worker, redis, *chain(*sandboxes)))
        )

    before = cpu_seconds()
    time.sleep(20)
    report("Idle CPU: API, worker, Redis and sandboxes", f"{(cpu_seconds() - before) / 20:.1%} of a core")
    largest = max(sum(process.memory_full_info().pss for process in each) for each in sandboxes)
    report("Idle sandbox, PSS", f"{largest / 1e6:.0f} MB")
    report(
        "Idle API; worker, RSS", *(f"{process.memory_info().rss / 1e6:.0f} MB" for process in (api, worker))
    )


PARTS = {part.__name__: part for part in (idle, latency, languages, first_call, rivals, throughput)}


def main(names: list[str]) -> None:
    with service() as stack:
        report("", "Toolbelt", "docker exec, or as named", "Ratio")
        for name in names or PARTS:
            PARTS[name](stack)


if __name__ == "__main__":
    main(sys.argv[1:])
