"""llm-sandbox and SWE-ReX at their fastest settings, installed outside the project's environment."""

import http.client
import json
import secrets
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from tests.stack import accepts, eventually, free_port, stop
from toolbelt.sandbox import engine, images

PACKAGES = ["llm-sandbox==0.3.46", "swe-rex==1.4.0", "aiohttp"]


class Peer(NamedTuple):
    """Each function takes source text and gives its output."""

    shell: Callable[[str], str] | None
    one_shot: Callable[[str], str]
    python: Callable[[str], str]


def environment() -> Path:
    folder = platformdirs.user_cache_path("toolbelt") / "benchmark-peers"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *PACKAGES], check=True)
    return folder


@contextmanager
def llm_sandbox() -> Iterator[Peer]:
    """One open session on our image, with its virtual environment set-up skipped. It keeps no shell state."""
    sys.path.append(str(next(environment().glob("lib/*/site-packages"))))
    from llm_sandbox import SandboxSession

    client = engine.connect()
    with SandboxSession(
        client=client,
        image=images.ensure_image(client, "python"),
        keep_template=True,
        skip_environment_setup=True,
        runtime_configs={"network_mode": "none", "command": ["sleep", "infinity"]},
    ) as session:
        yield Peer(
            None,
            lambda command: session.execute_command(command).stdout,
            lambda code: session.run(code).stdout,
        )


@contextmanager
def swe_rex() -> Iterator[Peer]:
    """Its server on loopback with no container, called on one keep-alive connection like ours."""
    port, token = free_port(), secrets.token_hex(16)
    options = ["--host", "127.0.0.1", "--port", str(port), "--auth-token", token]
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen([environment() / "bin/python", "-m", "swerex.server", *options], **quiet)
    python = shutil.which("python3", path="/usr/bin") or sys.executable

    def post(path: str, **body: Any) -> Any:
        headers = {"x-api-key": token, "content-type": "application/json"}
        connection.request("POST", path, json.dumps(body).encode(), headers)
        return json.loads(connection.getresponse().read())

    try:
        eventually(lambda: accepts(port))
        connection = http.client.HTTPConnection("127.0.0.1", port)
        post("/create_session", session_type="bash")
        yield Peer(
            lambda command: post("/run_in_session", action_type="bash", command=command)["output"],
            lambda command: post("/execute", command=command, shell=True)["stdout"],
            lambda code: post("/execute", command=[python, "-c", code])["stdout"],
        )
    finally:
        stop(server)
