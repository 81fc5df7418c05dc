"""Finds the figures and output files that a program made."""

from __future__ import annotations

import contextlib
import os
import re
import stat

from . import WORKSPACE, frames, processes
from .channel import Failure, Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jobs import Json

OUTPUTS = f"{WORKSPACE}/outputs"
MAX_ARTIFACTS = 100
FIGURE = re.compile(r"figure-(\d+)\.png")

Versions = dict[str, tuple[int, int, int]]


def figure_folder(tag: int) -> str:
    return f"{processes.SCRATCH}/figures-{tag}"


def output_versions() -> Versions:
    versions: Versions = {}
    if os.access(OUTPUTS, os.F_OK):
        for folder, _, names in os.walk(OUTPUTS):
            for path in (f"{folder}/{name}" for name in names):
                with contextlib.suppress(OSError):
                    if stat.S_ISREG((status := os.lstat(path)).st_mode):
                        versions[path] = (status.st_ino, status.st_ctime_ns, status.st_size)
    return versions


def made_since(before: Versions, tag: int) -> Json:
    folder = figure_folder(tag)
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    numbers = sorted(int(match[1]) for name in names if (match := FIGURE.fullmatch(name)))
    figures = [f"{folder}/figure-{number}.png" for number in numbers]
    changed = sorted(path for path, version in output_versions().items() if before.get(path) != version)
    if not figures and not changed:
        return {}
    for path in figures[MAX_ARTIFACTS:]:
        os.unlink(path)
    files = [path for path in changed if path.isprintable()][:MAX_ARTIFACTS]
    left_out = len(figures[MAX_ARTIFACTS:]) + len(changed) - len(files)
    return {"figures": figures[:MAX_ARTIFACTS], "files": files, "left_out": left_out}


def take_figure(path: str, stream: Stream) -> None:
    """Send a figure and remove it."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            os.unlink(path)
            while data := file.read(frames.PIECE_BYTES):
                stream.write(data)
    except OSError as error:
        raise Failure("sandbox_error", str(error.strerror)) from None
    with contextlib.suppress(OSError):
        os.rmdir(os.path.dirname(path))


OPERATIONS = {"take_figure": take_figure}
