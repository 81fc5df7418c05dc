import asyncio
import hashlib

from tests.sandbox.driver import BASH, Driver
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.runner import Program
from toolbelt.sandbox.workspace import Workspace


async def test_a_container_removed_while_pooled_is_replaced_unseen(containers):
    volume = await containers.create_volume()
    pooled = await containers.start("python", volume)
    await pooled.warm()
    await containers.remove_container(pooled.id)
    async with Driver.open(containers, volume, first=pooled) as box:
        result = await box.bash("echo a")
        assert (result.stdout, result.notice) == ("a\n", None)
    await containers.remove_volume(volume)


async def test_a_container_removed_in_mid_call_is_reported_as_lost(new_box, containers):
    box = await new_box()
    await box.out("echo kept >file; cd /tmp")
    call = box.call()
    running = asyncio.create_task(box.perform(BASH, call, command="echo so far; sleep 99"))
    await call.events.started.wait()
    await containers.remove_containers_on(box.workspace.volume)
    result = await running
    assert (result.code, result.stdout, result.exit_code) == ("sandbox_lost", "so far\n", None)
    assert box.workspace.shell_directories["python"] == "/workspace"
    after = await box.bash("cat file")
    assert after.stdout == "kept\n" and "lost and replaced" in after.notice


async def test_a_runner_that_stops_answering_is_removed(new_box, monkeypatch):
    monkeypatch.setattr("toolbelt.sandbox.job.STOP_SECONDS", 0.1)
    box = await new_box()
    sandbox = await box.workspace.sandbox()
    await asyncio.to_thread(box.workspace.containers.client.api.kill, sandbox.id, "SIGSTOP")
    assert (await box.bash("echo a", limit=0.1)).code == "timeout"
    assert not sandbox.alive


async def test_calls_at_once_share_one_container_which_goes_with_its_connection(containers):
    mine = Containers(containers.client, containers.installation_id, "one-worker")
    async with Driver.open(mine) as box:
        await asyncio.gather(*(box.sh("true") for _ in range(4)))
        [container], [volume] = (
            await mine.list_containers("one-worker"),
            await mine.list_volumes("one-worker"),
        )
        assert (volume.id, container.worker_id) == (box.workspace.volume, "one-worker")
        assert await Containers(containers.client, "another").list_containers() == []
        (await box.workspace.sandbox()).channel.abort()
        while await mine.list_containers("one-worker"):
            await asyncio.sleep(0.02)
    assert not await mine.has_volume(volume.id)


async def test_a_workspace_with_no_volume_runs_with_its_own_environment(containers, box):
    workspace = Workspace(containers, None, environment={"GIVEN": "a" * 40_000}, kept_characters=20_000)
    try:
        result = await workspace.execute(Program("bash", "printf $GIVEN >file && cat file"), box.call())
    finally:
        await workspace.close()
    assert result.stdout == "a" * 40_000


async def test_stopping_processes_leaves_the_files_still_and_readable(box):
    await box.out("echo a >file; setsid sleep 300 &")
    await box.workspace.stop_processes()
    assert (await box.sh("pgrep -c sleep; cat file")).stdout == "0\na\n"
    assert "shell ended" in (await box.bash("")).notice


async def test_a_stalled_transfer_does_not_hold_up_commands(box):
    await box.out("head -c 64M /dev/urandom >big")
    pieces = box.files.read(box.call(), "big")
    digest = hashlib.sha256(await anext(pieces))
    expected = await box.out("sha256sum <big")
    async for piece in pieces:
        digest.update(piece)
    assert expected.startswith(digest.hexdigest())


async def test_the_runner_leaks_no_descriptors_or_files(new_box):
    box = await new_box()
    await box.out("prlimit --pid 1 --nofile=64")
    for _ in range(70):
        results = [await box.python("pass"), await box.sh("true &"), await box.bash("true & exit")]
        assert [result.error for result in results] == [None] * 3
    assert int(await box.out("find /run/toolbelt | wc -l")) < 20


def test_bytes_survive_the_whole_service(user):
    reply = user.call("bash", command="printf 'a\\377\\0b'")
    assert reply["result"] == {
        "stdout": "a\ufffd\0b",
        "stderr": "",
        "exit_code": 0,
        "success": True,
        "truncated": False,
    }
    assert user.wait(reply["execution_id"])["result"]["stdout"] == "a\ufffd\0b"
