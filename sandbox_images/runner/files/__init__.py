"""The file operations. They block, and run in a sandbox or, for the library, on a local folder.

A request has a `path`; `confined` keeps it in the workspace; `judged` is the real path that policy saw.
"""

import os
from collections.abc import Callable, Generator, Iterable
from typing import Any

from .. import WORKSPACE
from ..channel import Stream
from .editor import edit
from .listing import entries
from .paths import Target, explained, printable

CHUNK_BYTES = 1024**2

Request = dict[str, Any]


def perform(root: str, request: Request) -> Any:
    with explained(request["path"]):
        return _PERFORMED[request["operation"]](_target(root, request), **request.get("parameters", {}))


def read(root: str, request: Request) -> Generator[bytes, None, None]:
    with explained(request["path"]), _target(root, request).open(request.get("limit_bytes")) as file:
        while piece := file.read(CHUNK_BYTES):
            yield piece


def write(root: str, request: Request, pieces: Iterable[bytes]) -> None:
    with explained(request["path"]):
        _target(root, request).replace(pieces)


def _target(root: str, request: Request) -> Target:
    target = Target(request["path"], root, follow=request.get("follow", True))
    target.check(confined=request.get("confined", False), judged=request.get("judged"))
    return target


def _stat(target: Target) -> dict[str, Any]:
    with target.open() as file:
        status = os.fstat(file.fileno())
    version = f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    return {"path": printable(target.canonical), "size": status.st_size, "version": version}


_PERFORMED: dict[str, Callable[..., Any]] = {
    "resolve": lambda target: printable(target.canonical),
    "exists": lambda target: target.status() is not None,
    "stat": _stat,
    "list": entries,
    "remove": Target.remove,
    "edit": edit,
}


def _send(request: Request, stream: Stream) -> None:
    for piece in read(WORKSPACE, request):
        stream.write(piece)


OPERATIONS: dict[str, Callable[[Request, Stream], Any]] = {
    "perform": lambda request, stream: perform(WORKSPACE, request),
    "read": _send,
    "write": lambda request, stream: write(WORKSPACE, request, iter(stream.read, b"")),
}
