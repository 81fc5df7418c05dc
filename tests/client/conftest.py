import os
import subprocess
import sys

import pytest

from toolbelt import Client


@pytest.fixture(autouse=True)
def no_local_server(monkeypatch, tmp_path):
    """No test may find a server that the developer is running."""
    for name in ("URL", "API_KEY", "OPERATOR_KEY", "USER", "ORGANIZATION", "WORKSPACE", "PROJECT"):
        monkeypatch.delenv(f"TOOLBELT_{name}", raising=False)
    monkeypatch.setenv("TOOLBELT_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def regular(service):
    """One user for the tests that set no policy, so that they share a sandbox."""
    return service.user()


@pytest.fixture(scope="session")
def convert_image(docker_host):
    from toolbelt.sandbox import engine, images

    images.ensure_image(engine.connect(), "convert")


@pytest.fixture
def client(service, regular):
    with Client(service.url, regular.key, user_id=regular.user_id) as opened:
        yield opened


@pytest.fixture
def admin(service, user):
    """A client in a new organisation."""
    with Client(service.url, user.key, user_id=user.user_id) as opened:
        yield opened


class Cli:
    """Runs Python, or `toolbelt`, as one user in a folder."""

    def __init__(self, url, user, folder):
        identity = {"TOOLBELT_URL": url, "TOOLBELT_API_KEY": user.key, "TOOLBELT_USER": user.user_id}
        self.environment, self.folder = os.environ | identity, folder

    def python(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, cwd=self.folder, **pipes | options)

    def start(self, *arguments, **options):
        return self.python("-m", "toolbelt", *arguments, **options)

    def run(self, *arguments, stdin=b"", code=0):
        return self.finish(self.start(*arguments, stdin=subprocess.PIPE), stdin, code)

    def finish(self, process, stdin=None, code=0):
        """Its stdout and stderr."""
        out, err = (stream.decode() for stream in process.communicate(stdin, timeout=120))
        assert process.returncode == code, err
        return out, err


@pytest.fixture
def cli(service, regular, tmp_path):
    return Cli(service.url, regular, tmp_path)


@pytest.fixture
def admin_cli(service, user, tmp_path):
    return Cli(service.url, user, tmp_path)
