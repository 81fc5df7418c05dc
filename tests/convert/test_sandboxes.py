import asyncio
import secrets

import pytest

from tests.convert.documents import slow_pdf
from tests.stack import eventually
from toolbelt.convert.converter import MAX_DOCUMENT_BYTES, Document, Options
from toolbelt.convert.pool import ConvertSettings
from toolbelt.convert.sandboxed import SandboxedConverter
from toolbelt.errors import ToolError
from toolbelt.identity import Owner
from toolbelt.sandbox.containers import Containers
from toolbelt.tools.call import Call, NoEvents


class Progress(NoEvents):
    def __init__(self):
        self.begun = asyncio.Event()

    def progress(self, done, total, unit):
        self.begun.set()


class Watched(Containers):
    """Notes which container each document goes to."""

    used = None

    async def start(self, *arguments, **options):
        sandbox = await super().start(*arguments, **options)
        opening = sandbox.channel.open

        def open(operation, *arguments):
            if operation == "operations.convert":
                self.used = sandbox.id
            return opening(operation, *arguments)

        sandbox.channel.open = open
        return sandbox


@pytest.fixture
async def containers(docker):
    containers = Watched(docker, f"test-{secrets.token_hex(6)}")
    yield containers
    assert not await containers.list_containers()


@pytest.fixture
async def start(containers):
    converters = []

    def start(**settings):
        converters.append(SandboxedConverter(containers, ConvertSettings(**settings)))

        def convert(content=b"Hello", organization="acme", events=None):
            call = Call("id", Owner(organization, "ann"), None, events=events or NoEvents())
            return converters[0].convert(call, Document(content), Options())

        return convert

    yield start
    await converters[0].aclose()


def running(containers):
    label = f"toolbelt.installation={containers.installation_id}"
    return {found["Id"] for found in containers.client.api.containers(filters={"label": label})}


async def until(condition):
    await asyncio.to_thread(eventually, condition)


async def test_a_sandbox_is_kept_warm_for_one_organisation_and_has_no_network(start, containers):
    convert, used = start(convert_memory_mb=512), []
    for organization in ("acme", "acme", "rival", "acme"):
        await convert(organization=organization)
        used.append(containers.used)
    assert used[0] == used[1] == used[3] != used[2]
    host = containers.client.api.inspect_container(used[0])["HostConfig"]
    assert (host["NetworkMode"], host["Memory"], host["Binds"] or []) == ("none", 512 << 20, [])


async def test_idle_sandboxes_are_capped_and_then_stopped(start, containers):
    convert = start(convert_idle_sandboxes=1, convert_idle_seconds=1.5)
    await convert()
    first = containers.used
    await convert(organization="rival")
    await convert()
    assert containers.used != first
    await until(lambda: not running(containers))


async def test_a_cancel_stops_the_work_and_a_crash_is_named(start, containers):
    convert, document = start(), slow_pdf()

    async def begin():
        events = Progress()
        task = asyncio.create_task(convert(document, events=events))
        await events.begun.wait()
        return task

    (await begin()).cancel()
    await until(lambda: containers.used not in running(containers))

    task = await begin()
    containers.client.containers.get(containers.used).exec_run(["pkill", "-SEGV", "--parent", "1"])
    with pytest.raises(ToolError, match="Segmentation fault") as raised:
        await task
    assert raised.value.code == "converter_crashed"
    assert (await convert()).markdown == "Hello"


async def test_running_out_of_memory_is_named_and_harms_no_later_document(start):
    convert = start(convert_memory_mb=128)
    with pytest.raises(ToolError, match="128 MB") as raised:
        await convert(b"a,b,c\n" * 4_000_000)
    assert raised.value.code == "out_of_memory"
    assert (await convert()).markdown == "Hello"


async def test_a_stream_is_refused_once_it_passes_the_limit(refusal):
    async def endless():
        for _ in range(MAX_DOCUMENT_BYTES >> 20):
            yield bytes(1 << 20)
        yield b"x"

    assert "200 MB" in (await refusal(endless())).message
