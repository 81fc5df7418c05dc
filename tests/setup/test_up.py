import json
import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.setup.launch import environment, up
from tests.stack import eventually, free_port
from toolbelt.errors import SetupError
from toolbelt.local.doctor import data_folder
from toolbelt.settings import Settings

TOOLBELT = [sys.executable, "-m", "toolbelt"]


def toolbelt(folder, *arguments, **variables):
    return subprocess.run(
        [*TOOLBELT, *arguments], env=environment(folder, **variables), capture_output=True, text=True
    )


def paste_curl_line(running):
    (line,) = re.findall(r"^ +curl .*", running.output, re.MULTILINE)
    return json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def running(docker_host, tmp_path_factory):
    with up(TOOLBELT, tmp_path_factory.mktemp("up")) as running:
        yield running


def test_it_runs_a_call_and_prints_a_curl_line_that_works(running):
    assert "print(6 * 7) -> 42" in running.output
    assert paste_curl_line(running)["result"]["stdout"] == "42\n"


def test_clients_can_find_it(running):
    assert json.loads((running.folder / "my data/server.json").read_text()) == {"url": running.url}


def test_the_mcp_configuration_uses_a_private_key_that_is_only_an_agents(running):
    (line,) = re.findall(r'\{"mcpServers".*', running.output)
    assert json.loads(line)["mcpServers"]["toolbelt"]["url"] == f"{running.url}/mcp"
    key_file = running.folder / "my data/agent.key"
    assert key_file.stat().st_mode & 0o777 == 0o600
    headers = {"Authorization": f"Bearer {key_file.read_text()}"}
    assert httpx.get(f"{running.url}/api/v1/admin/keys", headers=headers).status_code == 403


def test_no_key_is_written_to_a_log(running):
    keys = [path.read_text().strip() for path in (running.folder / "my data").glob("*.key")]
    assert len(keys) == 3
    assert not any(key in running.output for key in keys)


def test_a_second_one_on_the_same_data_folder_is_refused(running):
    second = toolbelt(running.folder, "up", "--port", str(free_port()))
    assert second.returncode == 1
    assert re.fullmatch(f"toolbelt: Toolbelt is already running on .* at {running.url}. .*\n", second.stderr)


def test_doctor_finds_a_running_installation_healthy(running):
    doctor = toolbelt(running.folder, "doctor")
    assert doctor.returncode == 0, doctor.stdout
    assert f"ready at {running.url}" in doctor.stdout


def test_a_dead_redis_is_restarted_and_ctrl_c_then_stops_everything(running):
    (redis,) = [child for child in running.children() if child.name().endswith("-server")]
    redis.kill()
    running.wait_for("Redis was killed by signal 9; restarted it.")
    eventually(lambda: paste_curl_line(running).get("success"))

    children = running.children()
    assert len(children) == 3
    os.killpg(running.process.pid, signal.SIGINT)
    assert running.process.wait(60) == 0
    assert not any(map(psutil.Process.is_running, children))
    assert not (running.folder / "my data/server.json").exists()


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        result = toolbelt(tmp_path, "up", "--port", str(port))
    assert (result.returncode, result.stderr.partition(".")[0]) == (1, f"toolbelt: Port {port} is in use")


def test_with_no_engine_it_stops_and_says_so(tmp_path):
    result = toolbelt(tmp_path, "up", "--port", str(free_port()), DOCKER_HOST=f"unix://{tmp_path}/none.sock")
    assert result.returncode == 1
    assert re.fullmatch("toolbelt: No Docker engine answers at .*none.sock.*\n", result.stderr)


def test_doctor_names_every_fault_at_once(tmp_path):
    closed = f"127.0.0.1:{free_port()}"
    faults = {
        "DOCKER_HOST": f"unix://{tmp_path}/none.sock",
        "TOOLBELT_DATABASE_URL": f"postgresql://me:hunter2@{closed}/toolbelt",
        "TOOLBELT_REDIS_URL": f"redis://:hunter2@{closed}",
        "TOOLBELT_TRUSTED_HOSTS": "10.0.0.0/99",
        "TOOLBELT_URL": f"http://{closed}",
    }
    keys = dict.fromkeys(("TOOLBELT_OPERATOR_KEY", "TOOLBELT_SECRET_KEYS"), "a key that is long enough")
    doctor = toolbelt(tmp_path, "doctor", **faults, **keys)
    assert doctor.returncode == 1
    for cause in ("DOCKER_HOST", "Database.*refused", "REDIS_URL", "TRUSTED_HOSTS", "TOOLBELT_URL"):
        assert re.search(f"^FAIL .*{cause}", doctor.stdout, re.MULTILINE), doctor.stdout + doctor.stderr
    assert "hunter2" not in doctor.stdout


def test_doctor_names_a_data_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="TOOLBELT_DATA_DIR"):
        data_folder(Settings(data_dir=tmp_path / "file/data"))
