"""Starts every part in order, keeps them running, and stops them in reverse."""

import signal
import sys
from contextlib import ExitStack, closing, suppress

import httpx
from rich.console import Console

from toolbelt.installation import prepare
from toolbelt.local import builds, claims, private_redis
from toolbelt.local.children import Child, keep_running, wait_until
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
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        children = _start(stack, host, port, console)
        stack.callback(console.print, "\nStopping. Running calls may finish first; Ctrl-C again ends them.")
        keep_running(children, console.print)


def _start(stack: ExitStack, host: str, port: int, console: Console) -> list[Child]:
    settings = Settings()
    stack.enter_context(claims.data_folder(settings.data_dir))
    claims.check_port(host, port)
    operator_key = prepare(settings).operator_key

    stack.enter_context(engine.ensure_running())
    client = stack.enter_context(closing(engine.connect()))
    builds.build(client, IMAGES[:1], console)

    url = claims.local_url(host, port)
    variables = {"TOOLBELT_PUBLIC_URL": settings.public_url or url}
    children = []
    if settings.redis_url:
        private_redis.check_configured(settings.redis_url)
    elif program := private_redis.binary():
        children.append(stack.enter_context(private_redis.as_process(program, settings.private_redis_socket)))
    else:
        console.print("Redis is not installed, so it runs in a container.")
        name = f"toolbelt-redis-{settings.private_redis_socket.parent.name}"
        with builds.progress_line(console) as progress:
            variables["TOOLBELT_REDIS_URL"] = stack.enter_context(
                private_redis.as_container(client, name, progress)
            )

    for child in (
        Child("The API", [*PYTHON, "toolbelt_api", "--host", host, "--port", str(port)], variables),
        Child("The worker", [*PYTHON, "toolbelt_workers"], variables),
    ):
        children.append(stack.enter_context(child))

    with httpx.Client(base_url=url, timeout=60, trust_env=False) as api:
        wait_until(lambda: is_ready(api), children, "No worker was ready")
        stack.enter_context(claims.announcement(settings.data_dir, url))
        welcome(api, operator_key, settings.data_dir, console)
    stack.enter_context(builds.building_behind(client, IMAGES[1:], console))
    return children


def is_ready(api: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return api.get("/readyz").is_success
    return False
