"""Reads the worker's frames, and runs each operation that it opens in a thread.

The operation `files.read` is `OPERATIONS["read"]` in the module `files`, imported at first use. It is
called with its arguments and its `Stream`, and returns JSON or raises `Failure`.
"""

import contextlib
import ctypes
import fcntl
import importlib
import json
import os
import signal
import sys
import threading
from _queue import SimpleQueue

from . import frames
from .channel import Channel, Failure, Stream

PR_SET_DUMPABLE = 4
SPARE_THREADS = 2
MAX_IDLE_THREADS = 8

oom_score_fd = -1
"""Opened while it still can be: a process that is not dumpable does not own its /proc files."""


class Server:
    def __init__(self, package: str) -> None:
        self._package = package
        self._idle: list[SimpleQueue[tuple[Stream, bytearray]]] = []
        # Threads count against the process limit, so some exist before user code can exhaust it.
        self._idle += [self._start_thread() for _ in range(SPARE_THREADS)]

    def serve(self, input_fd: int, channel: Channel) -> None:
        reader = frames.FrameReader(frames.MAX_REQUEST_BYTES)
        buffer = memoryview(bytearray(frames.PIECE_BYTES))
        while size := os.readv(input_fd, [buffer]):
            for kind, stream_id, payload in reader.feed(buffer[:size]):
                if kind == frames.OPEN:
                    self._dispatch(Stream(channel, stream_id), payload)
                elif stream := channel.streams.get(stream_id):
                    stream.receive(kind, payload)

    def _dispatch(self, stream: Stream, request: bytearray) -> None:
        try:
            inbox = self._idle.pop() if self._idle else self._start_thread()
        except RuntimeError:
            failure = ("process_limit", "The sandbox is at its process limit. Run fewer things at once")
            stream.finish(frames.json_frame(frames.FAILURE, stream.id, failure))
        else:
            inbox.put((stream, request))

    def _start_thread(self) -> "SimpleQueue[tuple[Stream, bytearray]]":
        inbox: SimpleQueue[tuple[Stream, bytearray]] = SimpleQueue()
        threading.Thread(target=self._work, args=(inbox,), daemon=True).start()
        return inbox

    def _work(self, inbox: "SimpleQueue[tuple[Stream, bytearray]]") -> None:
        while True:
            self._answer(*inbox.get())
            if len(self._idle) >= MAX_IDLE_THREADS:
                return
            self._idle.append(inbox)

    def _answer(self, stream: Stream, request: bytearray) -> None:
        try:
            name, arguments = json.loads(request.decode())
            module_name, _, operation = name.rpartition(".")
            module = importlib.import_module(f"{self._package}.{module_name}")
            result = module.OPERATIONS[operation](arguments, stream)
            reply = frames.json_frame(frames.RESULT, stream.id, result)
            if len(reply) > frames.MAX_REPLY_BYTES:
                raise Failure("too_large", f"The result is over {frames.MAX_REPLY_BYTES >> 20} MiB")
        except Failure as failure:
            reply = frames.json_frame(frames.FAILURE, stream.id, (failure.code, failure.message))
        except Exception as error:
            message = f"The sandbox could not do this: {type(error).__name__}: {error}"
            reply = frames.json_frame(frames.FAILURE, stream.id, ("sandbox_error", message))
        stream.finish(reply)


def _shield() -> None:
    """Keep user code, which has the same uid, from signalling this process or reading its descriptors."""
    global oom_score_fd
    with contextlib.suppress(OSError):
        oom_score_fd = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 receives only the signals that it handles.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)


def serve(package: str) -> None:
    """Serve the modules of `package` on standard input and output, and exit at the end of input."""
    _shield()
    input_fd, output_fd = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # A stray print must not corrupt the channel.
    for fd in (input_fd, output_fd):
        with contextlib.suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, frames.PIECE_BYTES)
    channel = Channel(output_fd)
    try:
        channel.send(frames.json_frame(frames.RESULT, 0, None))
        Server(package).serve(input_fd, channel)
    except BaseException as error:
        print(repr(error), file=sys.stderr, flush=True)
    finally:
        os._exit(0)
