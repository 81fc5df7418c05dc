import subprocess
import sys

import psutil
import pytest
import redis

from tests.stack import eventually
from toolbelt.errors import SetupError
from toolbelt.local import private_redis
from toolbelt.local.children import Child, restart_ended, wait_until
from toolbelt.sandbox import engine


def test_a_child_that_keeps_dying_is_restarted_three_times_and_then_ends_everything():
    reports = []
    with (
        Child("The worker", ["sh", "-c", "exit 3"]) as child,
        pytest.raises(SetupError, match="keeps failing"),
    ):
        for _ in range(4):
            child.process.wait()
            restart_ended([child], reports.append)
    assert reports == ["The worker exited with code 3; restarted it."] * 3


def test_a_child_that_dies_while_starting_ends_the_wait():
    with Child("The API", ["false"]) as child, pytest.raises(SetupError, match="The API exited with code 1"):
        wait_until(lambda: False, [child], "Not ready")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a child when its parent dies")
def test_children_end_when_their_parent_is_killed():
    program = (
        "from toolbelt.local.children import Child\n"
        "with Child('sleep', ['sleep', '600']) as child: print(child.process.pid, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(ended)


def test_redis_in_a_container_needs_its_password_and_is_removed(docker_host, tmp_path):
    client, name = engine.connect(), f"toolbelt-redis-test-{tmp_path.parent.name}"
    with private_redis.as_container(client, name, print) as url:
        assert redis.Redis.from_url(url).config_get("save") == {"save": ""}
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://{url.partition('@')[2]}", retry=None).ping()
    assert not client.containers.list(all=True, filters={"name": name})
