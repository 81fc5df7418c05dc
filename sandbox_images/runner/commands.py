"""The operations behind `bash` and `shell.exec`."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

from . import WORKSPACE, processes, tags
from .channel import Failure, Stream
from .jobs import Job, encode
from .shell import Shell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jobs import Json

MAX_ARGUMENT_BYTES = 120_000

_turn = threading.Lock()
shell: Shell | None = None


def ready_shell(*, restart: bool = False) -> tuple[Shell, bool]:
    """A working shell, and whether it takes the place of one that the caller did not mean to lose."""
    global shell
    old = shell
    if old and not restart and old.is_usable():
        return old, False
    if restart:
        tags.kill(tags.is_shell)
    shell = Shell(old.directory if old and not restart else WORKSPACE)
    if old:
        old.close()
    return shell, bool(old and old.used and not restart)


def run_in_shell(request: Json, stream: Stream) -> Json:
    with _turn, Job(request, stream, shell=True) as job:
        if stream.cancelled:
            return job.ending
        current, replaced = ready_shell(restart=request["restart"])
        current.run(job, request["code"], request["stdin"])
        job.ending["directory"] = current.directory
        if replaced or current.process.ended():
            job.ending["lost"] = "shell"
    return job.ending


def run_once(request: Json, stream: Stream) -> Json:
    prefix, code = [], encode(request["code"])
    if request["cwd"]:
        directory = os.path.join(WORKSPACE, request["cwd"])
        if not os.path.isdir(directory):
            raise Failure("invalid_arguments", f"Invalid 'cwd' argument: {directory} is not a directory")
        prefix = ["env", "-C", directory]
    with Job(request, stream) as job:
        if len(code) < MAX_ARGUMENT_BYTES:
            job.run([*prefix, "sh", "-c", "--", code.decode()], request["stdin"])
        else:
            with source_file(job, request["code"], "sh") as path:
                job.run([*prefix, "sh", path], request["stdin"])
    return job.ending


def kill_all(request: None, stream: Stream) -> None:
    while any(name.isdigit() and name != "1" for name in os.listdir("/proc")) and not stream.cancelled:
        tags.send(-1, signal.SIGKILL)
        time.sleep(0.002)


@contextlib.contextmanager
def source_file(job: Job, code: str, extension: str) -> Iterator[str]:
    path = f"{processes.PRIVATE}/main_{job.tag}.{extension}"
    try:
        processes.write_file(path, encode(code))
        yield path
    finally:
        with contextlib.suppress(OSError):
            os.unlink(path)


OPERATIONS = {"shell": run_in_shell, "once": run_once, "kill_all": kill_all}
