import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from docker.context.config import get_context_id

from toolbelt.errors import SetupError
from toolbelt.sandbox import engine

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a Docker engine")


@pytest.fixture
def use_context(tmp_path, monkeypatch):
    """Points the Docker CLI's current context at an address, with no DOCKER_HOST."""

    def use(address):
        meta = tmp_path / "contexts/meta" / get_context_id("desktop") / "meta.json"
        meta.parent.mkdir(parents=True, exist_ok=True)
        endpoint = {"Host": address, "SkipTLSVerify": False}
        meta.write_text(json.dumps({"Name": "desktop", "Metadata": {}, "Endpoints": {"docker": endpoint}}))
        (tmp_path / "config.json").write_text(json.dumps({"currentContext": "desktop"}))
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.delenv("DOCKER_HOST", raising=False)
        monkeypatch.delenv("DOCKER_CONTEXT", raising=False)

    return use


@pytest.fixture
def private(use_context, monkeypatch):
    """The private engine of a machine on which no other engine answers."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        use_context(f"unix://{folder}/absent.sock")
        monkeypatch.setenv("TOOLBELT_ENGINE_DATA_DIR", f"{folder}/data")
        monkeypatch.setenv("TOOLBELT_ENGINE_RUN_DIR", f"{folder}/run")
        private = engine.private_engine()
        yield private
        private.stop()


def test_the_docker_clis_current_context_is_used(docker_host, private, use_context):
    use_context(docker_host)
    with engine.ensure_running() as address:
        assert address == docker_host
        assert engine.connect().ping()
    assert not private.run_dir.exists()


def test_a_dead_docker_host_is_named_and_never_replaced(private, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/dead.sock")
    with pytest.raises(SetupError, match=r"dead\.sock.*unset DOCKER_HOST"), engine.ensure_running():
        pass
    assert not private.run_dir.exists()


def test_with_no_engine_the_error_says_how_to_get_one(private):
    with pytest.raises(SetupError, match=r"only in sandboxes.*apt-get install docker\.io"):
        engine.connect()


@as_root
def test_the_private_engine_starts_over_stale_files_and_stops_when_its_last_user_leaves(private):
    private.run_dir.mkdir()
    (private.run_dir / "docker.sock").touch()
    for pid_file in ("dockerd.pid", "started.pid"):
        (private.run_dir / pid_file).write_text(str(os.getpid()))

    first = engine.ensure_running()
    assert first.__enter__() == private.address
    with engine.ensure_running():
        first.__exit__(None, None, None)
        assert engine.connect().info()["DockerRootDir"] == str(private.data_dir)
    assert not private.answers()


@as_root
def test_an_engine_whose_starter_was_killed_is_adopted_and_stopped(private):
    starter = (
        "import os, toolbelt.sandbox.engine as engine\nwith engine.ensure_running(): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", starter]).returncode == -signal.SIGKILL
    with engine.ensure_running():
        assert private.answers()
    assert not private.answers()


@as_root
def test_an_engine_that_cannot_start_says_why(private):
    Path(private.data_dir).write_text("a file, not a folder")
    with pytest.raises(SetupError, match=r"did not start.*dockerd\.log.*/data"), private.running():
        pass
