"""Starting a call from a terminal: its output as it comes, its exit code, and Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from toolbelt.cli.display import note, print_json, visible
from toolbelt.errors import BadRequest, TooLarge, ToolbeltError

if TYPE_CHECKING:
    from toolbelt.client import Client, Execution

TIMED_OUT, NOT_RUN = 124, 125
DEFAULT_TIMEOUT_SECONDS = 600
MAX_INPUT_BYTES = 16 * 2**20
KEPT_CHARACTERS = 30_000
"""How much of each stream a result holds."""

Timeout = Annotated[float, typer.Option("--timeout", "-t", help="The time limit in seconds.")]
NoStdin = Annotated[bool, typer.Option("--no-stdin", "-n", help="Do not forward stdin.")]

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_program(
    client: "Client", tool: str, args: dict[str, Any], timeout_seconds: float, no_stdin: bool, as_json: bool
) -> "Execution":
    if not (no_stdin or sys.stdin is None or sys.stdin.isatty()):
        with _if_slow("Reading stdin to its end before starting. Use -n if there is none."):
            if piped := sys.stdin.buffer.read(MAX_INPUT_BYTES + 1):
                args = args | {"stdin": text_of(piped, "stdin")}
    with started(client, tool, args, timeout_seconds) as execution:
        if as_json:
            print_json(execution := client.wait(execution.id))
            return execution
        return relay(client, execution.id)


def text_of(data: bytes, source: str) -> str:
    advice = "Copy it into the workspace with `toolbelt cp` instead"
    if len(data) > MAX_INPUT_BYTES:
        raise TooLarge(f"{source} is over {MAX_INPUT_BYTES >> 20} MiB. {advice}")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise BadRequest(f"{source} is not UTF-8 text (see byte {error.start}). {advice}") from None


@contextmanager
def started(
    client: "Client", tool: str, args: dict[str, Any], timeout_seconds: float | None
) -> Iterator["Execution"]:
    """Submits a call, and cancels it on a signal or when nobody reads the output any more."""
    execution: Execution | None = None
    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        signals.append(number)
        if execution or len(signals) > 1:  # The first can wait for the id, which cancelling needs.
            raise KeyboardInterrupt

    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        execution = client.submit(tool, args, timeout=timeout_seconds)
        if signals:
            raise KeyboardInterrupt
        if execution.status == "pending_approval":
            note(f"Waiting for approval {execution.approval_id}")
        with _if_slow(
            "Waiting for a worker.", lambda: client.get_execution(execution.id).status == "queued", 5
        ):
            yield execution
    except (KeyboardInterrupt, BrokenPipeError):
        if execution:
            client.cancel(execution.id)
        if signals:
            raise typer.Exit(128 + signals[0]) from None
        raise


def relay(client: "Client", execution_id: str, *, trusted: bool = True) -> "Execution":
    """Copies a program's streams to ours, and tells of any loss. Only a trusted one controls the terminal."""
    from toolbelt.client import Execution, Output

    relayed, replaced = 0, False
    for event in client.stream(execution_id):
        if isinstance(event, Output):
            stream = getattr(sys, event.stream).buffer
            text = event.text if trusted or not stream.isatty() else visible(event.text, "\n\t")
            stream.write(text.encode(errors="replace"))
            stream.flush()
            relayed += len(event.text)
            replaced |= event.stream == "stdout" and "\ufffd" in event.text
    assert isinstance(event, Execution)
    advice = "Write it to a file, and fetch that with `toolbelt cp`."
    if isinstance(result := event.result, dict) and (dropped := result.get("dropped_characters")):
        written = dropped + sum(min(len(result[name]), KEPT_CHARACTERS) for name in ("stdout", "stderr"))
        if relayed != written:
            note(f"The output was cut: {written:,} characters were written, and not all relayed. {advice}")
    if replaced and not sys.stdout.isatty():
        note(f"The output has U+FFFD, which stands in for any bytes that are not UTF-8. {advice}")
    return event


def exit_as(execution: "Execution") -> NoReturn:
    for message in filter(None, (execution.error, execution.notice)):
        note(message)
    if not execution.success:
        raise typer.Exit(TIMED_OUT if execution.error_code == "timeout" else NOT_RUN)
    raise typer.Exit(execution.result.get("exit_code", 0) if isinstance(execution.result, dict) else 0)


@contextmanager
def _if_slow(message: str, applies: Callable[[], bool] = lambda: True, seconds: float = 2) -> Iterator[None]:
    def tell() -> None:
        with suppress(ToolbeltError):
            if applies():
                note(message)

    timer = threading.Timer(seconds, tell)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
