"""Each check returns what it found, or raises a SetupError that says what is wrong and how to fix it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

import httpx

from toolbelt.egress.guard import Guard
from toolbelt.egress.mirrors import sandbox_network
from toolbelt.errors import SetupError, ToolbeltError
from toolbelt.installation import Installation
from toolbelt.local import builds, claims, private_redis
from toolbelt.sandbox import engine
from toolbelt.sandbox.images import IMAGES
from toolbelt.settings import Settings
from toolbelt.store import schema
from toolbelt.store.database import Database

GIB = 1024**3
CGROUP_LIMITS = {"MemoryLimit": "memory", "PidsLimit": "processes", "CpuCfsQuota": "CPU"}


@dataclass(frozen=True)
class Finding:
    subject: str
    healthy: bool
    text: str


def examine(settings: Settings) -> Iterator[Finding]:
    checks: dict[str, Callable[[Settings], str]] = {
        "Data folder": data_folder,
        "Database": database,
        "Redis": redis,
        "Docker": docker,
        "Network": network,
        "Server": server,
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, True, check(settings))
        except ToolbeltError as error:
            yield Finding(subject, False, error.message)
        except OSError as error:
            yield Finding(subject, False, str(error))


def data_folder(settings: Settings) -> str:
    folder = settings.data_dir.absolute()
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise SetupError(f"Cannot write to {folder}. Correct its permissions, or set TOOLBELT_DATA_DIR.")
    free_gib = shutil.disk_usage(existing).free / GIB
    if free_gib < 1:
        raise SetupError(f"Under 1 GiB is free in {folder}. Make room, or set TOOLBELT_DATA_DIR.")
    return f"{folder}, {free_gib:.0f} GiB free"


def database(settings: Settings) -> str:
    if not settings.database_url and not os.path.exists(settings.data_dir / "toolbelt.db"):  # noqa: PTH110
        return "`toolbelt up` will create it"
    with closing(Database(settings)) as store:
        if store.is_sqlite and (schema.version(store) or "") < schema.HEAD:
            return "SQLite; `toolbelt up` will migrate it"
    Installation(settings).database.close()
    return f"{'SQLite' if store.is_sqlite else 'PostgreSQL'}; its schema and keys match"


def redis(settings: Settings) -> str:
    if settings.redis_url:
        private_redis.check_configured(settings.redis_url)
        return "answers at TOOLBELT_REDIS_URL"
    if private_redis.answers(f"unix://{settings.private_redis_socket}"):
        return f"answers at {settings.private_redis_socket}"
    return f"`toolbelt up` runs {private_redis.binary() or 'it in a container'}"


def docker(_: Settings) -> str:
    with engine.ensure_running() as address, closing(engine.connect()) as client:
        about = client.info()
        if about["OSType"] != "linux":
            raise SetupError(
                f"The engine at {address} runs {about['OSType']} containers. Switch it to Linux ones."
            )
        if unenforced := [name for field, name in CGROUP_LIMITS.items() if not about.get(field)]:
            raise SetupError(
                f"The engine at {address} cannot limit a sandbox's {' or '.join(unenforced)}. "
                "Enable those cgroup controllers; rootless Docker needs them delegated to your user."
            )
        missing = builds.missing_images(client, IMAGES)
    images = f"`toolbelt up` will build {', '.join(missing)}" if missing else "all images are built"
    return f"{about['ServerVersion']} at {address}; {images}"


def network(_: Settings) -> str:
    Guard()
    mirrors = ", ".join(sorted({mirror.origin[1] for mirror in sandbox_network().mirrors}))
    return f"sandboxes install packages from {mirrors or 'the public registries'}"


def server(settings: Settings) -> str:
    url = os.environ.get("TOOLBELT_URL") or claims.announced_url(settings.data_dir)
    if not url:
        return "not running; `toolbelt up` starts it"
    try:
        reply = httpx.get(f"{url.rstrip('/')}/readyz", trust_env="TOOLBELT_URL" in os.environ)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SetupError(
            f"Nothing answers at {url} ({error}). Run `toolbelt up`, or check TOOLBELT_URL."
        ) from None
    if reply.is_error:
        raise SetupError(
            f"{url} cannot run calls: {reply.text[:200]} Start `toolbelt worker`, or read its log."
        )
    return f"ready at {url}"
