"""Finds the Docker engine, and starts a private one where none runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
from docker.context import ContextAPI
from docker.errors import APIError, DockerException

from toolbelt.errors import SetupError
from toolbelt.sandbox.engine_private import PrivateEngine
from toolbelt.settings import Section

POOL_SIZE = 128


class EngineSettings(Section):
    """The private Docker engine."""

    engine_data_dir: Path = Path("/var/lib/toolbelt/engine/data")
    """The private Docker engine's images and volumes."""
    engine_run_dir: Path = Path("/run/toolbelt")
    """The private Docker engine's socket, pid file and log."""


def private_engine() -> PrivateEngine:
    settings = EngineSettings()
    return PrivateEngine(settings.engine_data_dir, settings.engine_run_dir)


def connect() -> docker.DockerClient:
    """The engine at `DOCKER_HOST`; without that, the Docker CLI's current one, or else the private one."""
    return _locate()[1]


@contextmanager
def ensure_running() -> Iterator[str]:
    """Yields the address of a running engine. One that had to be started is stopped at exit."""
    private = private_engine()
    address = None
    try:
        address, client = _locate()
        client.close()
    except SetupError:
        if os.geteuid() != 0 or os.environ.get("DOCKER_HOST", "") not in ("", private.address):
            raise
    if address and (address != private.address or os.geteuid() != 0):
        yield address
        return
    with private.running():
        yield private.address


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Gives the engine's own reason. The error around it quotes the request, which may hold a password."""
    try:
        yield
    except APIError as error:
        raise SetupError(f"{action} failed. Docker says: {error.explanation}") from None
    except OSError as error:
        raise SetupError(
            f"{action} failed: the connection to Docker broke ({type(error).__name__})."
        ) from None


def _locate() -> tuple[str, docker.DockerClient]:
    chosen = os.environ.get("DOCKER_HOST")
    address = chosen or "the Docker CLI's current context"
    try:
        address = chosen or ContextAPI.kwargs_from_context()["base_url"]
        return address, docker.from_env(max_pool_size=POOL_SIZE)
    except (DockerException, KeyError) as error:
        reason = str(error)
    if not chosen:
        private = private_engine().address
        with suppress(DockerException):
            return private, docker.DockerClient(private, max_pool_size=POOL_SIZE)
    raise SetupError(
        f"No Docker engine answers at {address}, and code runs only in sandboxes. {_fix(reason)}"
    )


def _fix(reason: str) -> str:
    if "Permission denied" in reason:
        return "Join the docker group (`sudo usermod -aG docker $USER`, then log in again), or run as root."
    if os.environ.get("DOCKER_HOST"):
        return f"Start that engine, or correct or unset DOCKER_HOST. ({reason})"
    return (
        "Start Docker Desktop or `sudo systemctl start docker`, or run `toolbelt up` as root, "
        "which starts a private engine. To install one: `sudo apt-get install docker.io`."
    )
