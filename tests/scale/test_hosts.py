"""Two engines as two hosts, with PostgreSQL and S3. The tests share one cluster, and the last ruins it."""

import signal

import pytest

from tests.scale.cluster import cluster
from tests.scale.fault_run import FaultRun, ledger
from tests.scale.test_workspaces import BASE, bash
from tests.stack import eventually

TREE = """
mkdir -p a/empty; echo one > a/file; chmod 750 a/file; ln -s a/file link; ln a/file hard
mkdir -p source/walrus; echo 'TUSKS = 2' > source/walrus/__init__.py
mkdir source/walrus-1.dist-info; cd source/walrus-1.dist-info
printf 'Metadata-Version: 2.1\\nName: walrus\\nVersion: 1\\n' > METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > WHEEL; touch RECORD; cd ..
python3 -m zipfile -c /tmp/walrus-1-py3-none-any.whl *; cd ..; rm -r source
pip install -q --no-index /tmp/walrus-1-py3-none-any.whl
"""
SHOW = "stat -c '%N %a %h' a/* link; cat link; python3 -c 'import walrus; print(walrus.TUSKS)'"


@pytest.fixture(scope="module")
def hosts(postgres, docker_host, second_host):
    with cluster(postgres, docker_host, second_host, takeover_wait_seconds=1) as running:
        yield running


def holder(hosts, user):
    sql = "SELECT pid FROM workers JOIN workspaces ON workers.id = worker_id WHERE user_id = %s"
    ((pid,),) = hosts.query(sql, user.user_id)
    return next(worker for worker in hosts.workers if worker.pid == pid)


def test_files_modes_links_and_packages_follow_a_workspace_there_and_back(hosts):
    user = hosts.user()
    shown = bash(user, TREE + SHOW)[0]
    assert shown.endswith("one\n2\n")

    for change in ("echo there > trip", "echo back >> trip"):
        address = hosts.kill(holder(hosts, user), signal.SIGTERM)
        stdout, notice = bash(user, f"{SHOW}; {change}")
        assert stdout == shown
        assert "rolled back" not in notice
        hosts.add_worker(address)
    assert bash(user, "cat trip")[0] == "there\nback\n"
    assert user.result("code_execution", language="python", code="import walrus")["success"]
    hosts.await_workers()


def test_a_rollback_is_announced_and_the_later_files_are_recovered_when_their_host_returns(hosts):
    user = hosts.user()
    bash(user, "echo saved > file")
    user.post(f"{BASE}/default/snapshots")
    bash(user, "echo later > file")
    address = hosts.kill(holder(hosts, user))

    forked = user.post(f"{BASE}/default/fork", json={"workspace_id": "copy"})
    stdout, notice = bash(user, "cat file")
    assert forked.headers["x-toolbelt-notice"] == notice
    assert stdout == "saved\n"
    assert "rolled back to its save of" in notice
    assert bash(user, "true")[1] == ""

    def recovered():
        return [
            s["id"] for s in user.get(f"{BASE}/default/snapshots").json()["data"] if s["kind"] == "recovered"
        ]

    hosts.add_worker(address)
    (snapshot_id,) = eventually(recovered)
    assert snapshot_id in notice
    user.post(f"{BASE}/default/restore", json={"snapshot_id": snapshot_id})
    assert bash(user, "cat file")[0] == "later\n"
    hosts.await_workers()


def test_a_rolling_restart_of_every_process_under_load_fails_no_call(hosts):
    with ledger() as kept:
        run = FaultRun(hosts, *kept, agents=3)
        with run.load(pause_seconds=0.1):
            for worker in hosts.workers:
                hosts.add_worker(hosts.kill(worker, signal.SIGTERM))
                hosts.await_workers()
            for port in hosts.api_by_port:
                hosts.restart_api(port, signal.SIGTERM)
        run.check()
    assert set(run.outcomes.values()) == {None}
    assert not run.rollbacks


def test_no_fault_runs_a_call_twice_loses_a_file_unannounced_or_leaves_a_container(hosts):
    with ledger() as kept:
        run = FaultRun(hosts, *kept, seed=1, agents=4)
        with run.load(pause_seconds=0.1):
            run.inflict("kill_worker", "kill_api")
            run.inflict("freeze_worker", "restart_redis")
            run.inflict("restart_postgres")
            run.inflict("stop_engine")
        run.check()
    hosts.drain()
    assert not hosts.orphans()
