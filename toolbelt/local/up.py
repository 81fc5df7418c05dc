"""Starts every part in order, keeps them running, and stops them in reverse."""

import signal
import sys
import time
from contextlib import ExitStack, closing, suppress

import docker
import httpx
from rich.console import Console

from toolbelt.errors import SetupError
from toolbelt.installation import prepare
from toolbelt.local import builds, claims, private_redis
from toolbelt.local.children import Child, restart_ended, wait_until
from toolbelt.local.welcome import welcome
from toolbelt.sandbox import engine
from toolbelt.sandbox.images import IMAGES
from toolbelt.settings import Settings

# -P keeps a package in the current folder from standing in for ours.
PYTHON = (sys.executable, "-P", "-m")


def up(host: str, port: int, console: Console) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores it
            signal.signal(number, signal.default_int_handler)
    settings, url = Settings(), claims.local_url(host, port)

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(claims.data_folder(settings.data_dir))
        claims.check_port(host, port)
        operator_key = prepare(settings).operator_key
        address = stack.enter_context(engine.ensure_running())
        client = stack.enter_context(closing(engine.connect()))
        builds.build(client, IMAGES[:1], console)

        children, variables = _provide_redis(stack, settings, client, console)
        variables["TOOLBELT_PUBLIC_URL"] = settings.public_url or url
        api_command = [*PYTHON, "toolbelt_api", "--host", host, "--port", str(port)]
        children.append(stack.enter_context(Child("The API", api_command, variables)))
        children.append(stack.enter_context(Child("The worker", [*PYTHON, "toolbelt_workers"], variables)))

        with httpx.Client(base_url=url, timeout=60, trust_env=False) as api:
            wait_until(lambda: _is_ready(api), children, "No worker was ready")
            stack.enter_context(claims.announcement(settings.data_dir, url))
            welcome(api, operator_key, settings.data_dir, console)
        stack.enter_context(builds.building_behind(client, IMAGES[1:], console))

        with suppress(KeyboardInterrupt):
            _supervise(children, address, console)
        console.print("\nStopping. Running calls may finish first; Ctrl-C again ends them.")


def _provide_redis(
    stack: ExitStack, settings: Settings, client: docker.DockerClient, console: Console
) -> tuple[list[Child], dict[str, str]]:
    """Any process to supervise, and any variable that the API and the worker need in order to find it."""
    if settings.redis_url:
        private_redis.check_configured(settings.redis_url)
        return [], {}
    if program := private_redis.binary():
        return [stack.enter_context(private_redis.as_process(program, settings.private_redis_socket))], {}
    console.print("Redis is not installed, so it runs in a container.")
    name = f"toolbelt-redis-{settings.private_redis_socket.parent.name}"
    with builds.progress_line(console) as progress:
        return [], {
            "TOOLBELT_REDIS_URL": stack.enter_context(private_redis.as_container(client, name, progress))
        }


def _supervise(children: list[Child], engine_address: str, console: Console) -> None:
    private = engine.private_engine()
    while True:
        if engine_address == private.address and not private.answers():
            raise SetupError(f"The private Docker engine has stopped. Its log is in {private.run_dir}.")
        restart_ended(children, console.print)
        time.sleep(1)


def _is_ready(api: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return api.get("/readyz").is_success
    return False
