"""Runs `toolbelt convert`: in parallel, with progress, and with a summary of what went wrong."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolbelt.cli.batch import Batch, Job
from toolbelt.cli.connected import INTERRUPTED, explain
from toolbelt.cli.display import note, print_json, print_text
from toolbelt.client import AsyncClient, Document
from toolbelt.client.files import replacing
from toolbelt.client.options import ConvertOptions
from toolbelt.errors import Forbidden, OverCap, PolicyDenied, ToolbeltError, Unauthorized, Unavailable

_FATAL = (Unauthorized, Forbidden, PolicyDenied, OverCap, Unavailable)
"""Every other file would fail in the same way."""


@dataclass
class Summary:
    converted: list[dict[str, object]] = field(default_factory=list)
    failed: list[dict[str, str]] = field(default_factory=list)
    unchanged: int = 0
    remaining: int = 0

    def fail(self, source: object, error: ToolbeltError | OSError) -> None:
        reason = error.strerror if isinstance(error, OSError) and error.filename == str(source) else None
        self.failed.append({"source": str(source), "error": reason or explain(error)})

    def print(self) -> None:
        for failure in self.failed:
            note(f"Failed: {failure['source']}: {failure['error']}")
        rest = f" Run it again for the other {self.remaining}." if self.remaining else ""
        note(f"{len(self.converted)} converted, {self.unchanged} unchanged, {len(self.failed)} failed.{rest}")


async def convert_one(
    client: AsyncClient, source: Path, target: Path | None, options: ConvertOptions, as_json: bool
) -> None:
    async with client:
        document = await _converted(client, source, target, options)
    if as_json:
        print_json(document)
    elif not target:
        print_text(document.markdown)


async def convert_batch(
    client: AsyncClient, batch: Batch, at_once: int, options: ConvertOptions, as_json: bool
) -> int:
    """Gives the exit code."""
    summary = Summary(unchanged=batch.unchanged, remaining=len(batch.jobs))
    for error in batch.failures:
        summary.fail(error.filename, error)
    waiting, interrupted = batch.jobs[::-1], False

    async def convert(job: Job) -> None:
        try:
            document = await _converted(client, job.source, job.target, options)
            batch.record(job)
        except (ToolbeltError, OSError) as error:
            summary.fail(job.source, error)
            if isinstance(error, _FATAL):
                waiting.clear()
        else:
            paths = {"source": str(job.source), "output": str(job.target)}
            summary.converted.append({**paths, "warnings": document.warnings})
        summary.remaining -= 1

    async def work(advance: Callable[[], None]) -> None:
        while waiting:
            await convert(waiting.pop())
            advance()

    def interrupt() -> None:
        """An upload that is cut off just as it arrives would be left behind, so the first press cuts none."""
        nonlocal interrupted
        if interrupted:
            workers.cancel()
        else:
            note("Finishing the files in progress. Ctrl-C again cancels them.")
        interrupted = True
        waiting.clear()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    async with client:
        with _progress(len(waiting)) as advance, suppress(asyncio.CancelledError):
            tasks = [asyncio.create_task(work(advance)) for _ in range(at_once)]
            workers = asyncio.gather(*tasks, return_exceptions=True)
            await workers
            for task in tasks:
                task.result()
    if as_json:
        print_json(summary)
    summary.print()
    return INTERRUPTED if interrupted else 1 if summary.failed else 0


async def _converted(
    client: AsyncClient, source: Path, target: Path | None, options: ConvertOptions
) -> Document:
    document = await client.convert(source, **options)
    for warning in document.warnings:
        note(f"{source}: {warning}")
    if target:
        with replacing(target) as file:
            file.write(document.markdown.encode(errors="replace"))
    return document


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from toolbelt.local import terminal

    columns = ("Converting", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=terminal.console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=total)
        yield lambda: progress.advance(task)
