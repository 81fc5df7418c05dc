import asyncio

import pytest

from tests.sandbox.driver import Driver
from toolbelt.errors import ToolError
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.settings import SandboxSettings

ALLOCATE = "x = b'a' * (400 << 20)"
FILL = "for i in $(seq 300); do head -c 2M /dev/zero >fill$i; sleep .02; done"


@pytest.fixture(scope="module")
async def small(containers):
    limits = SandboxSettings(
        sandbox_memory_mb=128, sandbox_processes=64, sandbox_cpus=1, sandbox_file_mb=100, workspace_disk_mb=10
    )
    async with Driver.open(Containers(containers.client, containers.installation_id, None, limits)) as driver:
        await driver.out("kept=1; sleep 300 & earlier=$!")
        yield driver


async def assert_unharmed(box):
    assert await box.out("kill -0 $earlier; echo $? $kept") == "0 1\n"
    assert (await box.python("print(1)")).stdout == "1\n"


async def test_running_out_of_memory_is_named(small):
    result = await small.python(f"print('so far'); {ALLOCATE}")
    assert (result.code, result.stdout) == ("out_of_memory", "so far\n") and "128 MB" in result.error
    hidden = await small.bash(f'python3 -c "{ALLOCATE}" | cat')
    assert hidden.exit_code == 0 and "memory" in hidden.notice
    assert (await small.sh("kill -9 $$")).error is None
    await assert_unharmed(small)


async def test_a_full_tmp_does_not_wedge_the_sandbox(small):
    assert "No space left" in (await small.bash("head -c 90M /dev/zero >/tmp/big")).stderr
    await assert_unharmed(small)
    await small.out("rm /tmp/big")


@pytest.mark.parametrize("bomb", ["f() { f | f; }; f", "while :; do sleep 99 & done"])
async def test_a_fork_bomb_is_named_and_ended(small, bomb):
    result = await small.bash(bomb)
    assert result.code == "process_limit" and "64 processes" in result.error
    await assert_unharmed(small)


async def test_a_fork_bomb_in_the_background_is_named_and_ended(small):
    results = [await small.bash("f() { f | f & }; f")]
    while len(results) < 2 or len(results[-1].stdout.split()) > 8 or results[-1].error:
        await asyncio.sleep(0.2)
        results.append(await small.bash("echo /proc/[0-9]*"))
    assert any("64 processes" in f"{result.error} {result.notice}" for result in results)
    await assert_unharmed(small)


async def test_a_file_past_the_size_limit_is_named(small):
    result = await small.bash("dd if=/dev/zero of=sparse bs=1M seek=100 count=1")
    assert result.code == "file_too_large" and "100 MB" in result.error


async def test_filling_the_workspace_is_named_and_can_be_undone(small):
    result = await small.bash(FILL)
    assert result.code == "workspace_full" and "10 MB" in result.error
    with pytest.raises(ToolError, match="10 MB"):
        await small.files.write(small.call(), "more", bytes(2 << 20))
    await assert_unharmed(small)
    await small.out("rm fill*; head -c 5M /dev/zero >again; sleep .2")


async def test_a_writer_is_stopped_below_the_free_space_floor_while_neighbours_work(new_box, box):
    low = await new_box(disk_floor_mb=1 << 40)
    await low.out(f"({FILL}) & writer=$!")
    result = await low.bash("wait $writer; echo $?")
    assert result.stdout == "137\n" and "nearly full" in result.notice
    assert await box.out("head -c 5M /dev/zero >file; echo ok") == "ok\n"


async def test_a_sandbox_has_no_privileges_and_no_network(box):
    status = await box.out("id -u; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; ls /sys/class/net")
    assert status.split() == ["1000", "CapBnd:", "0" * 16, "NoNewPrivs:", "1", "lo"]
    assert "Read-only" in (await box.bash("touch /home/sandbox/file")).stderr
    assert "Permission denied" in (await box.bash("ls /proc/1/fd")).stderr
