"""What the worker calls. The parsing happens in a child, so this process lives to say how that died."""

import json
import signal
import subprocess
import sys
from multiprocessing.connection import Pipe
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..runner.channel import Failure, Stream
else:
    from runner.channel import Failure, Stream

_connection, _far_end = Pipe()
with _far_end:
    _parser = subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.parser", str(_far_end.fileno())],
        cwd=sys.path[0],
        pass_fds=[_far_end.fileno()],
    )


def convert(arguments: dict[str, Any], stream: Stream) -> Any:
    """Takes the document as the stream's bytes, and gives back the Markdown as them."""
    try:
        _connection.send(arguments)
        while piece := stream.read():
            _connection.send_bytes(piece)
        _connection.send_bytes(b"")
        while True:
            match _connection.recv():
                case "progress", progress:
                    stream.event(json.dumps(progress).encode())
                case "text", piece:
                    stream.write(piece)
                case "refusal", (code, message):
                    raise Failure(code, message)
                case "result", result:
                    return result
    except (EOFError, OSError):
        status = _parser.wait()
        if status == -signal.SIGKILL:
            raise Failure("out_of_memory", "The converter ran out of memory") from None
        cause = signal.strsignal(-status) if status < 0 else f"exit code {status}"
        raise Failure("converter_crashed", f"The converter crashed on this document ({cause})") from None


OPERATIONS = {"convert": convert, "start": lambda arguments, stream: None}
