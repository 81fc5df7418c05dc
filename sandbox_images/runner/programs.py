"""The operation behind `code_execution`."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable

from . import artifacts, processes, python
from .ahead import Supply
from .channel import Stream
from .commands import source_file
from .jobs import Job
from .sessions import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jobs import Json

NODE = ("node", os.path.join(os.path.dirname(__file__), "node.cjs"))

node_supply = Supply(lambda fds: processes.spawn(NODE, fds))
_sessions = {"py": Session(signal.SIGRTMAX), "js": Session(signal.SIGINT)}


def _interpret(job: Job, request: Json, supply: Supply, extension: str) -> None:
    with source_file(job, request["code"], extension) as path:
        order = f"{path} {artifacts.figure_folder(job.tag)}"
        if request["stateful"]:
            _sessions[extension].run(job, supply, f"cell {order}", request["stdin"])
        else:
            supply.run(job, f"program {order}", request["stdin"])


def _python(job: Job, request: Json) -> None:
    _interpret(job, request, python.supply_for("" if request["stateful"] else request["code"]), "py")


def _node(job: Job, request: Json) -> None:
    _interpret(job, request, node_supply, "js")


def _bash(job: Job, request: Json) -> None:
    with source_file(job, request["code"], "sh") as path:
        job.run(["bash", path], request["stdin"])


def _rust(job: Job, request: Json) -> None:
    from . import rust

    rust.run(job, request["code"], request["stdin"])


LANGUAGES: dict[str, Callable[[Job, Json], None]] = {
    "python": _python,
    "node": _node,
    "bash": _bash,
    "rust": _rust,
}


def run(request: Json, stream: Stream) -> Json:
    before = artifacts.output_versions()
    with Job(request, stream) as job:
        LANGUAGES[request["language"]](job, request)
    return job.ending | artifacts.made_since(before, job.tag)


OPERATIONS = {"run": run}
