"""Whatever a runner sends, every call ends with a bounded result, the same however the bytes are cut."""

import asyncio

import structlog

from sandbox_images.runner import frames
from tests.sandbox.test_channel import Wire, pieces
from toolbelt.errors import ToolError
from toolbelt.sandbox.channel import DOCKER_HEADER, MAX_CONNECTIONS

SEEDS = [
    b"\3" + frames.frame(kind, stream_id, payload) + frames.frame(frames.RESULT, 3, b'{"exit_code": 0}')
    for kind, stream_id, payload in [
        (frames.OPEN, 2, b""),
        (frames.DATA, 1, b"data"),
        (frames.END, 1, b""),
        (frames.CREDIT, 1, frames.COUNT.pack(0)),
        (frames.EVENT, 1, b"\0text"),
        (frames.CANCEL, 1, b""),
        (frames.RESULT, 0, b"null"),
        (frames.FAILURE, 1, b'["not_found", "No such file \\ud800"]'),
    ]
]
MAX_PAYLOAD_BYTES = 64

loop = asyncio.new_event_loop()
faults = []
loop.set_exception_handler(lambda _, fault: faults.append(fault))
structlog.configure(logger_factory=structlog.ReturnLoggerFactory(), processors=[])


def check(data):
    size, sent = 1 + sum(data[:1]), data[1:]
    read, refused = cut([sent])
    assert cut(pieces(sent, size)) == (read, refused)
    assert sent.startswith(b"".join(frames.frame(*each) for each in read))
    assert all(len(payload) <= MAX_PAYLOAD_BYTES for _, _, payload in read)

    in_docker_frames = b"".join(DOCKER_HEADER.pack(1, len(piece)) + piece for piece in pieces(sent, size))
    whole = loop.run_until_complete(outcomes([DOCKER_HEADER.pack(1, len(sent)) + sent]))
    assert loop.run_until_complete(outcomes(pieces(in_docker_frames, size + 3))) == whole
    loop.run_until_complete(outcomes([sent]))
    assert not faults


def cut(parts):
    reader, read = frames.FrameReader(MAX_PAYLOAD_BYTES), []
    try:
        for part in parts:
            read.extend(reader.feed(part))
    except frames.BadFrame:
        return read, True
    return read, False


async def echo(stream):
    async for data in stream:
        await stream.write(data)


async def outcomes(parts):
    channel, events = Wire().channel, []
    channel.on_connection = echo
    streams = [channel.greeting, *(channel.open("operation", None, events.append, None) for _ in range(2))]
    for part in parts:
        if channel.alive:
            channel.data_received(part)
            await asyncio.sleep(0)
        assert len(channel.streams) <= len(streams) + MAX_CONNECTIONS
    channel.connection_lost(None)
    ended = [await outcome(stream) for stream in streams]
    await asyncio.sleep(0)
    assert channel.streams == {} and len(asyncio.all_tasks()) == 1
    return ended, events


async def outcome(stream):
    received = b""
    try:
        async for data in stream:
            received += data
        assert len(received) <= frames.WINDOW_BYTES
        return received, repr(await stream.result())
    except ToolError as error:
        return received, error.code, error.message.encode()
