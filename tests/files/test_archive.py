"""Saving and restoring a whole workspace, in real sandboxes."""

import asyncio
import secrets

import pytest

from toolbelt.errors import ToolError
from toolbelt.files.sandboxed import SandboxFiles
from toolbelt.identity import Owner
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.engine import connect
from toolbelt.sandbox.runner import Command
from toolbelt.sandbox.settings import SandboxSettings
from toolbelt.sandbox.workspace import Workspace
from toolbelt.tools.call import Call

AWKWARD = r"""
mkdir -p empty locked/inner read-only "$(printf 'd%.0s' $(seq 200))"
echo secret > locked/inner/file; echo hidden > unreadable; echo x > read-only/file
echo '#!/bin/sh' > script; ln script hard; ln -s /nowhere dangling; ln -s locked to-locked; mkfifo pipe
echo x > "$(printf 'bad\377\nname')"; head -c 3000001 /dev/urandom > large; touch -d 1960-01-01 old
mkdir .toolbelt-mine; touch .toolbelt-mine/file
chmod 4750 script; chmod 000 unreadable locked/inner/file locked/inner locked; chmod 555 read-only
"""
DESCRIBE = r"""
describe() { find . -mindepth 1 -printf '%p %y %m %n %T@ %l\n' 2>/dev/null | sort; }
describe; chmod u+rx locked; describe; chmod -R u+rX .; find . -type f -exec md5sum {} + | sort
"""


class Place:
    def __init__(self, workspace):
        self.workspace, self.files = workspace, SandboxFiles(workspace)
        self.call = Call("c", Owner("o", "u"), None)

    async def sh(self, command):
        result = await self.workspace.run(Command(command, persistent=False), self.call)
        assert result.exit_code == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module")
async def places(docker_host):
    containers = Containers(connect(), secrets.token_hex(6))
    places = [Place(Workspace(containers, await containers.create_volume())) for _ in range(2)]
    yield places
    for place in places:
        await place.workspace.close()
        await containers.remove_volume(place.workspace.volume)


@pytest.fixture
async def source(places):
    await places[0].sh("chmod -R u+rwX .; find . -mindepth 1 -delete")
    return places[0]


@pytest.fixture
def target(places):
    return places[1]


async def test_a_restored_workspace_is_the_same_in_every_respect(source, target):
    await source.sh(AWKWARD)
    await target.sh("mkdir -p stale/deep; echo x > script; chmod 000 stale")
    await target.files.restore(source.files.archive())
    described = await source.sh(DESCRIBE)
    assert "./unreadable f 0 1" in described
    assert "./locked d 0" in described
    assert await target.sh(DESCRIBE) == described


async def test_undo_moves_with_the_workspace(source, target):
    await source.sh("echo a > f")
    await source.files.perform(source.call, "edit", "f", command="str_replace", old_str="a", new_str="b")
    await target.files.restore(source.files.archive())
    await target.files.perform(target.call, "edit", "f", command="undo")
    assert await target.sh("cat f") == "a\n"


async def test_a_write_past_the_workspaces_limits_leaves_nothing(source):
    limits = SandboxSettings(sandbox_file_mb=2, workspace_disk_mb=3)
    containers = Containers(connect(), source.workspace.containers.installation_id, settings=limits)
    small = Place(Workspace(containers, source.workspace.volume))
    try:
        await small.files.write(small.call, "a", bytes(2 << 20))
        with pytest.raises(ToolError, match="over its 3 MB"):
            await small.files.write(small.call, "b", bytes(2 << 20))
        with pytest.raises(ToolError, match="limit on a file's size"):
            await small.files.write(small.call, "/tmp/c", bytes((2 << 20) + 1))
        assert await small.sh("ls -A") == "a\n"
    finally:
        await small.workspace.close()


@pytest.mark.parametrize("kept_bytes", [0, 1536, 5000, -1024])
async def test_an_archive_that_is_cut_short_changes_nothing(source, target, kept_bytes):
    await source.sh("head -c 9000 /dev/zero > new")
    await target.sh("echo kept > kept")
    before = await target.sh("ls -A")
    whole = b"".join([piece async for piece in source.files.archive()])

    async def cut():
        yield whole[:kept_bytes]

    with pytest.raises(ToolError, match="Could not unpack"):
        await target.files.restore(cut())
    assert await target.sh("ls -A") == before


async def test_files_may_change_while_they_are_saved(source, target):
    await source.sh("head -c 20M /dev/zero > a; mkdir b; touch b/gone c d; echo steady > z")
    archive = source.files.archive()
    first = await anext(archive)
    await source.sh("truncate -s 1 a; rm -r b c; mkfifo c; echo grown >> d")

    async def rest():
        yield first
        async for piece in archive:
            yield piece

    await target.files.restore(rest())
    assert await target.sh("cat d z; ls") == "grown\nsteady\na\nc\nd\nz\n"


async def test_an_abandoned_save_puts_back_the_modes_that_it_changed(source):
    await source.sh("mkdir a; head -c 20M /dev/zero > a/big; chmod 000 a")
    archive = source.files.archive()
    await anext(archive)
    await archive.aclose()
    async with asyncio.timeout(20):
        await source.files.survey()
    assert await source.sh("stat -c %a a") == "0\n"


async def test_the_marker_changes_with_every_change_and_with_nothing_else(source):
    await source.sh(AWKWARD)
    markers = [await source.files.change_marker()]
    async for _ in source.files.archive():
        pass
    await source.sh("cat script large > /dev/null")
    assert await source.files.change_marker() == markers[0]
    for change in (
        "touch -r script /tmp/time; echo '#!/bin/SH' > script; touch -r /tmp/time script",
        "chmod 600 large",
        "mv old empty/",
        "rm empty/old",
    ):
        await source.sh(change)
        markers.append(await source.files.change_marker())
    assert len(set(markers)) == 5


async def test_usage_counts_a_linked_file_once_and_sees_into_locked_folders(source):
    await source.sh("mkdir a; head -c 4M /dev/urandom > a/one; ln a/one a/two; chmod 000 a")
    assert 4 << 20 <= (await source.files.survey()).usage_bytes < 5 << 20
