"""Installs a program's dependencies, unless the same ones are still in place."""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading

from . import WORKSPACE, processes, python
from .channel import Stream
from .jobs import Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jobs import Json

INSTALLER = os.path.join(os.path.dirname(__file__), "installer.py")
WITNESSES = {
    "python": python.USER_SITE,
    "node": f"{WORKSPACE}/node_modules/.package-lock.json",
    "rust": f"{processes.PACKAGES}/rust/flags",
}
"""Paths that change whenever anything is installed or removed, whoever does it."""

_recording = threading.Lock()


def install(request: Json, stream: Stream) -> Json:
    language, packages = request["language"], request["packages"]
    record_path = f"{processes.PACKAGES}/{language}/requested.json"
    installed = _installed(record_path, language)
    if set(packages) <= set(installed.values()):
        return {"exit_code": 0}
    with Job(request, stream) as job:
        if job.run(["python3", "-P", INSTALLER, language, *packages]) == 0:
            installed |= {_name(package): package for package in packages}
            with _recording:
                processes.write_file(
                    record_path,
                    json.dumps([python.packages_version(WITNESSES[language]), installed]).encode(),
                )
    return job.ending


def _installed(record_path: str, language: str) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError), _recording, open(record_path) as file:
        version, installed = json.load(file)
        if version == python.packages_version(WITNESSES[language]):
            return dict(installed)
    return {}


def _name(package: str) -> str:
    return re.split(r"(?<=.)[^\w./-]", package)[0].lower().replace("_", "-")


OPERATIONS = {"install": install}
