"""The process that parses documents, one at a time, for `operations`."""

import gc
import io
import resource
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from . import formats
from .job import Job, Refusal

_PIECE_CHARACTERS = 2**18
_PROGRESS_SECONDS = 0.25
_BLOATED_KB = 500 * 1024


def serve(connection: "Connection[Any, Any]") -> None:
    Path("/proc/self/oom_score_adj").write_text("1000")
    # Parsers make many objects and few cycles, so the collector waits until each document is done.
    gc.freeze()
    gc.disable()
    while True:
        try:
            connection.send(("result", _convert(connection)))
        except Refusal as refusal:
            connection.send(("refusal", (refusal.code, str(refusal))))
        except MemoryError:
            connection.send(("refusal", ("out_of_memory", "The converter ran out of memory")))
        except BaseException as error:  # A panic in a Rust library is no `Exception`.
            message = f"The converter failed on this document, which may be corrupt ({error!r:.300})"
            connection.send(("refusal", ("converter_crashed", message)))
        gc.collect()


def _convert(connection: "Connection[Any, Any]") -> dict[str, Any]:
    arguments, document = connection.recv(), io.BytesIO()
    while piece := connection.recv_bytes():
        document.write(piece)
    reported_at, reporting = time.monotonic(), False

    def progress(done: int, total: int, unit: str) -> None:
        """A quick conversion reports nothing, and a long one a few times a second."""
        nonlocal reported_at, reporting
        if time.monotonic() - reported_at >= _PROGRESS_SECONDS or (reporting and done == total):
            reported_at, reporting = time.monotonic(), True
            connection.send(("progress", (done, total, unit)))

    job = Job(document.getvalue(), progress=progress, **arguments)
    markdown = formats.convert(job)
    for start in range(0, len(markdown), _PIECE_CHARACTERS):
        connection.send(("text", markdown[start : start + _PIECE_CHARACTERS].encode(errors="replace")))
    bloated = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > _BLOATED_KB
    title, warnings = job.title and _valid(job.title), [_valid(text) for text in job.warnings]
    return {"title": title, "format": job.format, "warnings": warnings, "bloated": bloated}


def _valid(text: str) -> str:
    """Damaged documents and raw bytes in mail headers give halves of surrogate pairs."""
    return text.encode(errors="replace").decode()


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
