"""Runs deploy/compose.yaml for real, on an engine and in a network namespace of its own. Needs root.

sudo .venv/bin/python scripts/check_compose.py [path of docker-compose]
"""

import ctypes
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import docker
import httpx
from docker.errors import APIError

from toolbelt.local.children import wait_until
from toolbelt.sandbox import engine, images
from toolbelt.sandbox.engine_private import PrivateEngine

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
CLONE_NEWNET = 0x40000000
COMPOSE = sys.argv[1:] or ["docker", "compose"]
PRIVATE_ADDRESS = "10.99.0.1"
PROGRAMS = {
    "python": "print(6 * 7)",
    "node": "console.log(6 * 7)",
    "bash": "echo $((6 * 7))",
    "rust": 'fn main() { println!("{}", 6 * 7); }',
}


def main() -> None:
    with engine.ensure_running(), tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        source = engine.connect()
        tags = runpy.run_path(str(DEPLOY / "offline/build.py"))["build_all"](source)
        archive = Path(scratch, "images.tar")
        save(source, [*tags.values(), *map(images.image_tag, images.IMAGES)], archive)

        if ctypes.CDLL(None).unshare(CLONE_NEWNET):
            sys.exit("Cannot make a network namespace. Run this as root.")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        own = PrivateEngine(Path(scratch, "data"), Path(scratch, "run"), options=())
        with own.running():
            with archive.open("rb") as content:
                docker.DockerClient(own.address, timeout=600).images.load(content)
            os.environ |= {"DOCKER_HOST": own.address, "DOCKER_SOCKET": own.address.removeprefix("unix://")}
            os.chdir(shutil.copytree(DEPLOY, Path(scratch, "deploy"), ignore=shutil.ignore_patterns(".env")))
            try:
                check(tags)
            except BaseException:
                subprocess.run([*COMPOSE, "logs", "--tail=30"])
                raise
            finally:
                for container in docker.DockerClient(own.address).containers.list(all=True, sparse=True):
                    with suppress(APIError):  # Sandboxes remove themselves when their worker goes.
                        container.remove(force=True)
    print("The Compose deployment works.")


def save(client: docker.DockerClient, tags: list[str], path: Path) -> None:
    """One archive, so that shared layers are copied once."""
    reply = client.api.get(f"{client.api.base_url}/images/get", params={"names": tags}, stream=True)
    reply.raise_for_status()
    with path.open("wb") as file:
        shutil.copyfileobj(reply.raw, file)


def check(tags: dict[str, str]) -> None:
    Path(".env").touch()
    refusal = subprocess.run([*COMPOSE, "config"], capture_output=True, text=True)
    assert refusal.returncode and "run deploy/init" in refusal.stderr, "it must not start without secrets"
    Path(".env").unlink()
    subprocess.run(["./init"], check=True)
    with Path(".env").open("a") as file:
        file.writelines(f"{name}={tag}\n" for name, tag in tags.items())
    secrets = dict(line.split("=", 1) for line in Path(".env").read_text().splitlines() if "=" in line)
    headers = {"Authorization": f"Bearer {secrets['TOOLBELT_OPERATOR_KEY']}", "x-allternit-user-id": "check"}
    api = httpx.Client(base_url="http://127.0.0.1:8013/api/v1", headers=headers, timeout=90, trust_env=False)

    def call(tool: str, workspace: str = "default", **args: Any) -> Any:
        request = {"tool": tool, "args": args, "workspace_id": workspace}
        reply = api.post("/tools/execute", json=request).raise_for_status().json()
        assert reply["success"], reply
        return reply["result"]

    def in_each_workspace(command: str) -> list[str]:
        with ThreadPoolExecutor(6) as pool:
            return list(
                pool.map(lambda n: call("bash", f"w{n}", command=command.format(n=n))["stdout"], range(6))
            )

    def scale(workers: int) -> None:
        compose("up", "--detach", "--no-build", "--scale", f"worker={workers}")

        def healthy() -> bool:
            rows = [json.loads(line) for line in compose("ps", "--format=json").splitlines()]
            return [row["Health"] for row in rows] == ["healthy"] * (3 + workers)

        wait_until(healthy, [], "Some services were not healthy")
        print(compose("ps", "--format=table {{.Name}}\t{{.Status}}"))

    scale(3)
    for language, code in PROGRAMS.items():
        assert call("code_execution", language=language, code=code)["stdout"] == "42\n"
    upload = api.post("/uploads", files={"file": ("prices.csv", b"item,price\ntea,3\n")}).json()
    assert "| tea | 3 |" in call("document_to_markdown", uploadId=upload["uploadId"])["markdown"]
    assert "NOAUTH" in compose("exec", "-T", "redis", "env", "-u", "REDISCLI_AUTH", "redis-cli", "ping")
    compose("exec", "-T", "redis", "redis-cli", "set", "survivor", "here")
    numbers = in_each_workspace("echo {n} | tee number")

    scale(1)
    assert in_each_workspace("cat number") == numbers

    compose("down")
    scale(2)
    assert in_each_workspace("cat number") == numbers
    assert compose("exec", "-T", "redis", "redis-cli", "get", "survivor") == "here\n"

    compose("exec", "-T", "api", "toolbelt", "backup", "/tmp/backup.zip")
    compose("cp", "api:/tmp/backup.zip", ".")
    compose("down", "--volumes")
    for volume in engine.connect().volumes.list():
        volume.remove()
    compose("up", "--detach", "--wait", "postgres")
    restore = "cat >/tmp/backup.zip && toolbelt restore /tmp/backup.zip"
    with Path("backup.zip").open("rb") as backup:
        compose("run", "--rm", "-T", "--no-deps", "--entrypoint", "sh", "api", "-c", restore, stdin=backup)
    scale(1)
    assert in_each_workspace("cat number") == numbers

    add_host(secrets)
    wait_until(lambda: len(api.get("/admin/workers").json()["data"]) == 2, [], "No second worker joined")


def add_host(secrets: dict[str, str]) -> None:
    """A second Compose project, which reaches the first only through its published ports."""
    subprocess.run(["ip", "address", "add", f"{PRIVATE_ADDRESS}/32", "dev", "lo"], check=True)
    with Path(".env").open("a") as file:
        file.write(f"COMPOSE_FILE=compose.yaml:compose.cluster.yaml\nPRIVATE_ADDRESS={PRIVATE_ADDRESS}\n")
    compose("up", "--detach", "--no-build")
    compose("up", "--detach", "--wait", "--no-deps", "api", "worker")
    with Path(".env").open("a") as file:
        file.write(
            f"TOOLBELT_DATABASE_URL=postgresql://toolbelt:{secrets['POSTGRES_PASSWORD']}@{PRIVATE_ADDRESS}/toolbelt\n"
            f"TOOLBELT_REDIS_URL=redis://:{secrets['REDIS_PASSWORD']}@{PRIVATE_ADDRESS}\n"
        )
    compose("--project-name", "second", "up", "--detach", "--wait", "--no-deps", "worker")


def compose(*arguments: str, stdin: IO[bytes] | None = None) -> str:
    return subprocess.run(
        [*COMPOSE, *arguments], check=True, stdin=stdin, stdout=subprocess.PIPE, text=True
    ).stdout


if __name__ == "__main__":
    main()
