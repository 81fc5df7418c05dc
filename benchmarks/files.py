"""Small file calls against a warm `bash` call, and a large transfer against `docker cp`."""

import argparse
import os
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.harness import Caller, Timing, measure, report, serial, service
from tests.stack import Stack, User
from toolbelt.sandbox import engine, images

SMALL_TARGET_BASH_CALLS = 1.3
TRANSFER_TARGET_SHARE = 0.5
MEMORY_TARGET_MB = 100


def small_calls(caller: Caller) -> None:
    def edit(command: str, **arguments: object) -> None:
        caller.call("str_replace_editor", {"command": command, "path": "a.py", **arguments})

    edit("create", file_text="".join(f"value_{n} = {n}\n" for n in range(200)) + "# end\n")
    actions: dict[str, Callable[[], object]] = {
        "file.write": lambda: caller.call("file.write", {"path": "b", "content": f"{serial()}\n" * 200}),
        "file.read": lambda: caller.call("file.read", {"path": "b"}),
        "file.list": lambda: caller.call("file.list", {}),
        "file.exists": lambda: caller.call("file.exists", {"path": str(serial())}),
        "editor view": lambda: edit("view"),
        "editor str_replace": lambda: edit("str_replace", old_str="# end", new_str=f"# {serial()}\n# end"),
        "memory write": lambda: caller.call("memory", {"operation": "write", "key": "k", "value": serial()}),
    }
    report("Small calls", "Toolbelt", "Warm bash", f"Ratio (at most {SMALL_TARGET_BASH_CALLS})")
    for name, action in actions.items():
        turns = [(measure(action, 20, 1), measure(caller.bash, 20, 1)) for _ in range(10)]
        ours, bash = (
            Timing([ms for turn in side for ms in turn.samples_ms]) for side in zip(*turns, strict=True)
        )
        report(name, ours, bash, f"{ours.median / bash.median:.2f}")


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([str(part) for part in command], check=True)
    return time.perf_counter() - started


def docker_cp(source: Path, copy: Path) -> tuple[float, float]:
    client = engine.connect()
    tag = images.ensure_image(client, "python")
    container = client.containers.run(tag, ["sleep", "infinity"], detach=True, network_mode="none")
    try:
        inside = f"{container.id}:/workspace/large"
        return seconds("docker", "cp", source, inside), seconds("docker", "cp", inside, copy)
    finally:
        container.remove(force=True)
        copy.unlink(missing_ok=True)


def transfer(user: User, source: Path, copy: Path) -> tuple[float, float]:
    curl = ["curl", "-fsS", "--noproxy", "*", "-H", f"authorization: Bearer {user.key}"]
    curl += ["-H", f"x-allternit-user-id: {user.user_id}"]
    url = user.base_url.join("/api/v1/workspaces/default/files/large")
    taken = seconds(*curl, "-T", source, "-o", os.devnull, url), seconds(*curl, "-o", copy, url)
    subprocess.run(["cmp", source, copy], check=True)
    copy.unlink()
    user.result("file.remove", path="large")
    return taken


def large_file(stack: Stack, user: User, megabytes: int) -> None:
    source, copy = stack.folder / "large", stack.folder / "copy"
    with source.open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(megabytes))
    processes = [psutil.Process(process.pid) for process in (stack.api, *stack.workers)]
    neighbour, samples_ms, resident, done = Caller(user, "neighbour"), [], [], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            resident.append(sum(process.memory_info().rss for process in processes))
            samples_ms.extend(measure(neighbour.bash, 1, 0).samples_ms)

    quiet, theirs = measure(neighbour.bash), docker_cp(source, copy)
    resident.append(sum(process.memory_info().rss for process in processes))
    (watcher := threading.Thread(target=watch)).start()
    try:
        ours = transfer(user, source, copy)
    finally:
        done.set()
        watcher.join()
    report(f"{megabytes} MB", "Toolbelt", "docker cp", f"Share (at least {TRANSFER_TARGET_SHARE})")
    for name, mine, peer in zip(("in", "out"), ours, theirs, strict=True):
        report(name, f"{megabytes / mine:.0f} MB/s", f"{megabytes / peer:.0f} MB/s", f"{peer / mine:.2f}")
    report(
        f"Extra memory, API and worker (under {MEMORY_TARGET_MB})",
        f"{(max(resident) - resident[0]) >> 20} MB",
    )
    report("bash in another workspace: meanwhile, and before", Timing(samples_ms), quiet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    megabytes = parser.parse_args().megabytes
    with service() as stack:
        user = stack.user()
        small_calls(Caller(user))
        large_file(stack, user, megabytes)


if __name__ == "__main__":
    main()
