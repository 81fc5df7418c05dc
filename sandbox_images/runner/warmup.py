"""Readies a new sandbox: the environment of user code, the watchdog, and interpreters started ahead."""

from __future__ import annotations

import gc
import os
import threading

from . import WORKSPACE, commands, disk, processes, programs, python, watchdog
from .channel import Stream
from .processes import PACKAGES, PRIVATE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jobs import Json

READY_SECONDS = 10
SKELETON = "/opt/toolbelt/home/.cache"
CACHE = "/tmp/.cache"

ENVIRONMENT = {
    "HOME": WORKSPACE,
    "USER": "sandbox",
    "SHELL": "/bin/bash",
    "PATH": f"{PACKAGES}/python/bin:{PACKAGES}/node/bin:{PACKAGES}/cargo/bin:{WORKSPACE}/.local/bin:"
    + os.environ["PATH"],
    # There is no terminal, so nothing may wait for a person.
    "TERM": "dumb",
    "PAGER": "cat",
    "EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_CONFIG_SYSTEM": f"{PRIVATE}/gitconfig",
    # Packages stay with the workspace, and caches go with the container.
    "XDG_CACHE_HOME": CACHE,
    "MPLCONFIGDIR": f"{CACHE}/matplotlib",
    "PYTHONUSERBASE": f"{PACKAGES}/python",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_NO_CACHE": "1",
    "UV_LINK_MODE": "copy",
    "UV_COMPILE_BYTECODE": "1",
    "NPM_CONFIG_PREFIX": f"{PACKAGES}/node",
    "NPM_CONFIG_CACHE": f"{CACHE}/npm",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "NPM_CONFIG_FUND": "false",
    "NPM_CONFIG_AUDIT": "false",
    "NODE_PATH": f"{PACKAGES}/node/lib/node_modules",
    "NODE_OPTIONS": f"--require {os.path.dirname(__file__)}/node_fetch.cjs",
    "CARGO_HOME": f"{PACKAGES}/cargo",
    # A job that is stopped keeps what it printed.
    "PYTHONUNBUFFERED": "1",
    # Bytecode is checked by the second, so it would hide a quick edit of the same length.
    "PYTHONDONTWRITEBYTECODE": "1",
}

FILES = {
    f"{PRIVATE}/gitconfig": "[user]\nname = sandbox\nemail = sandbox@localhost\n"
    f"[core]\nexcludesFile = {PRIVATE}/gitignore\n",
    f"{PRIVATE}/gitignore": ".toolbelt/\n",
}


def warm(request: Json, stream: Stream) -> None:
    inherited = {name: value for name, value in os.environ.items() if name != "MALLOC_ARENA_MAX"}
    # Numerical libraries would start a thread for each of the host's cores.
    threads = {"OMP_NUM_THREADS": str(request["cpus"])}
    processes.environment.update(inherited | ENVIRONMENT | threads | request["environment"])
    for path, content in (FILES | request["files"]).items():
        processes.write_file(path, content.encode("latin-1"))
    _copy_caches()
    disk.current = disk.Disk(request["workspace_bytes"], request["floor_bytes"])
    threading.Thread(target=watchdog.watch, args=(request["processes"], disk.current), daemon=True).start()
    if request["image"] == "python":
        commands.ready_shell()
        python.supply_for("").wait_until_ready(READY_SECONDS)
    elif request["image"] == "node":
        programs.node_supply.refill()
    gc.freeze()


def _copy_caches() -> None:
    """matplotlib takes seconds to list the fonts, and ignores the image's list where it cannot write."""
    for folder, _, names in os.walk(SKELETON):
        for name in names:
            with open(f"{folder}/{name}", "rb") as file:
                processes.write_file(file.name.replace(SKELETON, CACHE), file.read())


OPERATIONS = {"warm": warm}
