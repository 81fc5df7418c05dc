import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_images.runner import frames
from tests.sandbox.driver import Recorder
from toolbelt.errors import ToolError
from toolbelt.sandbox.channel import DOCKER_HEADER, MAX_CONNECTIONS, Channel
from toolbelt.sandbox.output import Output
from toolbelt.sandbox.stream import SandboxLost

FRAMES = st.tuples(st.integers(frames.OPEN, frames.FAILURE), st.integers(0, 4), st.binary(max_size=12))


class Wire:
    """The worker's channel, with the test as its runner."""

    def __init__(self):
        self.sent = []
        self.channel = Channel()
        self.channel.connection_made(self)

    def write(self, data):
        self.sent += frames.FrameReader(1 << 30).feed(data)

    def abort(self):
        pass

    def is_closing(self):
        return False

    def get_write_buffer_size(self):
        return 0

    def deliver(self, data):
        self.channel.data_received(DOCKER_HEADER.pack(1, len(data)) + data)


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@given(st.lists(FRAMES), st.integers(1, 30))
def test_frames_survive_any_split(sent, size):
    reader, data = frames.FrameReader(12), b"".join(frames.frame(*each) for each in sent)
    assert [each for piece in pieces(data, size) for each in reader.feed(piece)] == sent


@given(st.lists(FRAMES.map(lambda each: frames.frame(*each)) | st.binary(max_size=12), max_size=8))
async def test_whatever_a_runner_sends_a_call_ends_in_a_result_or_a_tool_error(sent):
    wire = Wire()
    stream = wire.channel.open("operation", None, None, None)
    for data in sent:
        wire.deliver(data)
    wire.channel.connection_lost(None)
    [outcome] = await asyncio.gather(stream.result(), return_exceptions=True)
    assert isinstance(outcome, ToolError) or not isinstance(outcome, BaseException)
    assert wire.channel.streams == {}


@pytest.mark.parametrize(
    "data",
    [
        frames.HEADER.pack(frames.RESULT, 1, frames.MAX_REPLY_BYTES + 1),
        frames.frame(frames.DATA, 1, bytes(frames.WINDOW_BYTES + 1)),
        frames.frame(frames.CREDIT, 1, frames.COUNT.pack(1)),
        frames.frame(frames.RESULT, 1, b"[" * 100_000),
        frames.json_frame(frames.FAILURE, 1, ["not a code", ""]),
        frames.frame(frames.OPEN, 3),
    ],
    ids=["frame", "window", "credit", "depth", "failure", "stream id"],
)
async def test_a_runner_that_breaks_the_protocol_is_dropped(data):
    wire = Wire()
    stream = wire.channel.open("operation", None, None, None)
    wire.deliver(data)
    with pytest.raises(SandboxLost):
        await stream.result()


async def test_a_writer_waits_for_credit():
    wire = Wire()
    stream = wire.channel.open("operation", None, None, None)
    writing = asyncio.create_task(stream.write(bytes(frames.WINDOW_BYTES + 1)))
    await asyncio.sleep(0)
    assert sum(len(payload) for kind, _, payload in wire.sent if kind == frames.DATA) == frames.WINDOW_BYTES
    wire.deliver(frames.frame(frames.CREDIT, 1, frames.COUNT.pack(1)))
    await writing


async def test_connections_past_the_limit_are_closed():
    wire = Wire()
    wire.channel.on_connection = lambda stream: stream.read()
    for number in range(1, MAX_CONNECTIONS + 2):
        wire.deliver(frames.frame(frames.OPEN, 2 * number))
    assert wire.sent == [(frames.CANCEL, 2 * MAX_CONNECTIONS + 2, b"")]
    await asyncio.sleep(0)
    wire.channel.abort()


def test_a_character_cut_by_the_gap_is_counted_as_dropped():
    output = Output("stdout", Recorder(), 1)
    output.add("ab€".encode()[:-1])
    output.skip(10)
    output.add(b"z")
    assert output.finish() == "a\n[... 12 characters dropped ...]\nz"


@given(st.text(max_size=40), st.integers(1, 9))
def test_output_keeps_the_same_ends_however_it_arrives(text, size):
    events = Recorder()
    output = Output("stdout", events, 5)
    for piece in pieces(text.encode(), size):
        output.add(piece)
    kept = output.finish()
    assert "".join(live for _, live in events.texts) == text
    assert output.dropped == max(0, len(text) - 10)
    assert kept.startswith(text[:5]) and kept.endswith(text[-5:]) if output.dropped else kept == text
