"""Runs `archive.py` in a process of its own, joined to a stream."""

import os
import sys
from contextlib import ExitStack, suppress
from io import FileIO

from . import WORKSPACE, processes
from .channel import Failure, Stream
from .frames import PIECE_BYTES

_PROGRAM = [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "archive.py")]


def run(command: str, stream: Stream) -> None:
    """A cancel closes the pipes rather than killing, so the program restores the modes that it changed."""
    with ExitStack() as stack:
        (stdin, feed), (output, stdout), (errors, stderr) = (_pipe(stack) for _ in range(3))
        with stdin, stdout, stderr:
            process = processes.spawn(
                [*_PROGRAM, command, WORKSPACE], [f.fileno() for f in (stdin, stdout, stderr)]
            )
        stack.callback(process.close)
        try:
            with feed, output, suppress(BrokenPipeError):
                while command == "unpack" and (piece := memoryview(stream.read())):
                    while piece:
                        piece = piece[feed.write(piece) :]
                feed.close()
                while data := output.read(PIECE_BYTES):
                    stream.write(data)
        finally:
            reason = errors.readall().decode(errors="replace").strip()
            exit_code = process.wait()
    if exit_code:
        raise Failure(
            "archive_failed", f"Could not {command} the workspace: {reason[-500:] or 'it was killed'}"
        )


def _pipe(stack: ExitStack) -> tuple[FileIO, FileIO]:
    reader, writer = os.pipe()
    return stack.enter_context(FileIO(reader)), stack.enter_context(FileIO(writer, "w"))


OPERATIONS = {"run": run}
