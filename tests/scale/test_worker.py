"""One worker with small limits: its pool, its idle workspaces, and how it starts and stops."""

import signal
import sys
from contextlib import suppress

import pytest
from docker.errors import APIError
from sqlmodel import select

from tests.scale.test_workspaces import BASE, bash, snapshot
from tests.stack import Stack, eventually, stop
from toolbelt.sandbox import engine
from toolbelt.sandbox.containers import INSTALLATION_LABEL, WORKER_LABEL
from toolbelt.store.workspaces import WorkspaceRow

LIMITS = {
    "pool_size": 1,
    "worker_workspaces": 2,
    "max_workspaces": 3,
    "save_seconds": 0.5,
    "max_stored_mb": 1,
}


@pytest.fixture(scope="module")
def stack(docker_host):
    with Stack(**LIMITS, workspace_disk_mb=8, drain_seconds=2) as running:
        yield running


@pytest.fixture(scope="module")
def installation(stack):
    opened = stack.installation()
    yield opened
    opened.database.close()


@pytest.fixture(scope="module")
def client(docker_host):
    return engine.connect().api


def workspaces(user):
    return {each["id"]: each for each in user.get(BASE).json()["data"]}


def volumes_named(installation, **equal):
    with installation.database.transaction(write=False) as session:
        return set(session.exec(select(WorkspaceRow.volume).filter_by(**equal)))


def containers(client, installation):
    return client.containers(all=True, filters={"label": f"{INSTALLATION_LABEL}={installation.id}"})


def restart(stack, signal_number):
    stop(stack.workers[-1], signal_number)
    stack.start_worker()


def running(user, execution_id):
    eventually(lambda: user.wait(execution_id, 0)["status"] == "running")
    return execution_id


def test_a_full_worker_stops_the_workspace_idle_for_longest_and_keeps_its_files(stack):
    user = stack.user()
    for name in ("old", "recent", "new"):
        bash(user, "x=1; echo kept > file", name)
    eventually(lambda: not workspaces(user)["old"]["active"])
    assert bash(user, "echo $x", "recent") == ("1\n", "")
    stdout, notice = bash(user, "echo $x; cat file", "old")
    assert stdout == "\nkept\n"
    assert "restarted" in notice

    refused = user.execute("bash", {"command": "true"}, workspace_id="fourth").json()
    assert refused["error_code"] == "over_cap"
    assert "TOOLBELT_MAX_WORKSPACES" in refused["error"]
    assert user.post(f"{BASE}/old/fork", json={"workspace_id": "fourth"}).status_code == 429


def test_a_workspace_in_use_is_saved_and_its_older_saves_are_removed(stack):
    user = stack.user()
    sizes = []
    for kilobytes in (1100, 1200):
        bash(user, f"head -c {kilobytes}K /dev/zero > file")
        eventually(lambda size=kilobytes << 10: (workspaces(user)["default"]["size_bytes"] or 0) > size)
        sizes.append(workspaces(user)["default"]["size_bytes"])

    def stored():
        return [path.stat().st_size for path in stack.folder.rglob("snap_*") if "#" not in path.name]

    eventually(lambda: sizes[0] not in stored())
    assert sizes[1] in stored()
    assert user.post(f"{BASE}/default/snapshots").status_code == 429


def test_a_workspace_of_sparse_files_too_large_to_save_says_so_and_keeps_them(stack):
    user = stack.user()
    bash(user, "truncate -s 17M holes")
    refused = user.post(f"{BASE}/default/snapshots")
    assert refused.status_code == 413
    assert "TOOLBELT_WORKSPACE_DISK_MB" in refused.text
    assert bash(user, "ls; rm holes")[0] == "holes\n"


def test_a_pooled_container_that_was_removed_is_replaced_unseen(stack, installation, client):
    def pooled():
        named = volumes_named(installation)
        return [c for c in containers(client, installation) if c["Mounts"][0]["Name"] not in named]

    eventually(lambda: stack.operator().get("/api/v1/admin/workers").json()["data"][0]["pool"])
    client.remove_container(eventually(pooled)[0]["Id"], force=True)
    assert bash(stack.user(), "echo ok") == ("ok\n", "")


def test_a_volume_that_was_removed_is_an_announced_rollback(stack, installation, client):
    user = stack.user()
    bash(user, "echo saved > file")
    snapshot(user)
    (volume,) = volumes_named(installation, organization_id=user.organization_id)

    def removed():
        """The worker starts the sandbox again whenever it saves."""
        with suppress(APIError):
            for container in client.containers(all=True, filters={"volume": volume}):
                client.remove_container(container["Id"], force=True)
            client.remove_volume(volume)
            return True
        return False

    eventually(removed)
    stdout, notice = bash(user, "cat file")
    assert stdout == "saved\n"
    assert "rolled back" in notice


def test_draining_finishes_short_calls_ends_long_ones_and_leaves_no_container(stack, installation, client):
    user = stack.user()
    for name in ("default", "other"):
        bash(user, "true", name)
    long = running(user, user.submit("bash", {"command": "echo begun; sleep 99"}, workspace_id="other"))
    short = running(user, user.submit("bash", {"command": "sleep 1; echo late > file"}))
    behind = user.submit("bash", {"command": "cat file"})
    stop(stack.workers[-1])

    assert stack.workers[-1].returncode == 0
    assert not containers(client, installation)
    assert user.get("/readyz").status_code == 503
    assert user.get("/healthz").status_code == 200
    assert user.wait(short)["success"]
    assert (user.wait(long)["error_code"], user.wait(long)["result"]["stdout"]) == ("worker_lost", "begun\n")
    stack.start_worker()
    assert user.wait(behind)["result"]["stdout"] == "late\n"


def test_after_a_kill_files_remain_and_only_this_installations_orphans_go(stack, installation, client):
    user = stack.user()
    bash(user, "true")
    lost = running(user, user.submit("bash", {"command": "echo unsaved > file; sleep 99", "timeout": 99}))
    eventually(lambda: user.result("file.exists", path="file")["exists"])
    image = containers(client, installation)[0]["Image"]
    made = {}
    for owner in (installation.id, "another"):
        labels = {INSTALLATION_LABEL: owner, WORKER_LABEL: "gone"}
        never_started = client.create_container(image, "true", labels=labels)["Id"]
        made[owner] = never_started, client.create_volume(labels=labels)["Name"]

    def present():
        volumes = client.volumes()["Volumes"]
        return {each["Id"] for each in client.containers(all=True)} | {each["Name"] for each in volumes}

    try:
        restart(stack, signal.SIGKILL)
        assert user.wait(lost)["error_code"] == "worker_lost"
        stdout, notice = bash(user, "cat file")
        assert stdout == "unsaved\n"
        assert "restarted" in notice
        eventually(lambda: not present() & set(made[installation.id]))
        assert present() >= set(made["another"])
    finally:
        client.remove_container(made["another"][0])
        client.remove_volume(made["another"][1])


def test_a_workspace_is_released_when_idle_with_its_background_jobs_last_writes(docker_host):
    with Stack(pool_size=0, idle_seconds=1) as stack:
        user = stack.user()
        bash(user, "(while :; do date +%N >> log; sleep .01; done) &")
        eventually(lambda: not workspaces(user)["default"]["active"])
        (save,) = stack.folder.rglob("snap_*")
        saved = save.read_bytes()
        last_line = bash(user, "tail -1 log")[0]
        assert last_line.encode() in saved


def test_a_workspace_that_cannot_be_saved_keeps_its_files_on_its_volume(stack):
    user = stack.user()
    bash(stack.user(), "true")
    folder = eventually(lambda: next(stack.folder.glob("data/blobs/snapshots/*"), None))
    aside = folder.rename(folder.with_suffix(".aside"))
    folder.touch()
    try:
        bash(user, "echo kept > file")
        refused = user.post(f"{BASE}/default/snapshots")
        assert refused.status_code == 503
        assert str(folder) not in refused.text
        restart(stack, signal.SIGTERM)
        assert bash(user, "cat file")[0] == "kept\n"
    finally:
        folder.unlink()
        aside.rename(folder)


def test_a_worker_for_the_network_alone_needs_no_engine_and_one_for_sandboxes_says_so():
    with Stack(workers=0) as stack:
        absent = f"unix://{stack.folder}/absent.sock"
        assert stack.start_worker(docker_host=absent).wait(60) == 1
        assert "No Docker engine answers" in stack.log()
        assert stack.spawn([sys.executable, "-m", "toolbelt_workers", "--queues", "sandbx"]).wait(60) == 2

        stack.start_worker("network", absent)
        user = stack.user()
        assert user.call("http.get", url=f"{stack.url}/healthz")["error_code"] == "egress_blocked"
        assert user.get("/readyz").status_code == 503
