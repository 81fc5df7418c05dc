"""The Redis that `toolbelt up` runs. It saves nothing, since SQL can restore all that it holds."""

import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
import redis
from docker.errors import NotFound

from toolbelt.errors import SetupError
from toolbelt.local.children import Child, wait_until
from toolbelt.sandbox.engine import explained
from toolbelt.sandbox.images import ensure_layer
from toolbelt.sandbox.images_debian import Progress


def binary() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def answers(url: str) -> bool:
    with (
        suppress(redis.RedisError, ValueError),
        redis.Redis.from_url(url, socket_timeout=2, retry=None) as client,
    ):
        return bool(client.ping())
    return False


def check_configured(url: str) -> None:
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise SetupError("TOOLBELT_REDIS_URL must look like redis://:password@host:6379.")
    if not answers(url):
        raise SetupError("The Redis at TOOLBELT_REDIS_URL does not answer. Check its address and password.")


@contextmanager
def as_process(program: str, socket_path: Path) -> Iterator[Child]:
    """Needs no password: only this user can enter the socket's folder."""
    folder = socket_path.parent
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    options = {"port": "0", "unixsocket": socket_path, "dir": folder, "save": "", "logfile": "redis.log"}
    command = [program, *(part for name, value in options.items() for part in (f"--{name}", str(value)))]
    with Child("Redis", command) as child:
        try:
            wait_until(lambda: answers(f"unix://{socket_path}"), [child], "Redis did not answer", 30)
        except SetupError:
            raise SetupError(f"Redis did not start. Its log is {folder / 'redis.log'}.") from None
        yield child
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def as_container(client: docker.DockerClient, name: str, progress: Progress) -> Iterator[str]:
    """Yields the URL. The engine restarts the container if it dies."""
    if client.api.base_url != "http+docker://localhost":
        raise SetupError(
            "Redis is not installed, and the Docker engine is on another host. "
            "Install it (`apt-get install redis-server`, `brew install redis`), or set TOOLBELT_REDIS_URL."
        )
    image = ensure_layer(client, "redis", progress)
    password, port = secrets.token_hex(24), _free_port()
    # Docker Desktop's host network is its virtual machine's, and the private engine has no bridge.
    bridged = any(network["Name"] == "bridge" for network in client.api.networks())
    bind = "0.0.0.0" if bridged else "127.0.0.1"
    _remove(client, name)
    try:
        with explained("Starting Redis in a container"):
            client.containers.run(
                image,
                name=name,
                detach=True,
                environment={"REDIS_CONFIG": f'bind {bind}\nport {port}\nrequirepass {password}\nsave ""'},
                network_mode="bridge" if bridged else "host",
                ports={f"{port}/tcp": ("127.0.0.1", port)} if bridged else None,
                restart_policy={"Name": "on-failure"},
                cap_drop=["ALL"],
                read_only=True,
            )
        url = f"redis://:{password}@127.0.0.1:{port}"
        wait_until(lambda: answers(url), [], f"Redis, in the container {name}, did not answer", 30)
        yield url
    finally:
        _remove(client, name)


def _remove(client: docker.DockerClient, name: str) -> None:
    with suppress(NotFound):
        client.api.remove_container(name, force=True)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
