"""Real Redis, PostgreSQL, API and worker processes, for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

OPERATOR_KEY = "operator-key-for-tests"
TRUSTED_ORGANIZATIONS = [f"trusted-{number}" for number in range(500)]
"""The organisations that the shared service lets reach loopback."""


def eventually(condition, seconds=30, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not hold within {seconds} s"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop(process, signal_number=signal.SIGTERM):
    process.send_signal(signal_number)
    try:
        process.wait(60)
    finally:
        process.kill()


class User(httpx.Client):
    """An HTTP client with one key, organisation and user."""

    def __init__(self, url, key, organization_id, user_id):
        headers = {"authorization": f"Bearer {key}", "x-allternit-organization-id": organization_id}
        headers |= {"x-allternit-user-id": user_id} if user_id else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)
        self.key, self.organization_id, self.user_id = key, organization_id, user_id

    def execute(self, tool, args=None, **body):
        """The HTTP response."""
        return self.post("/api/v1/tools/execute", json={"tool": tool, "args": args or {}, **body})

    def call(self, tool, /, **args):
        """The reply's JSON."""
        response = self.execute(tool, args)
        assert response.status_code == 200, response.text
        return response.json()

    def result(self, tool, /, **args):
        reply = self.call(tool, **args)
        assert reply["success"], reply
        return reply["result"]

    def submit(self, tool, args=None, **body):
        """The execution's id."""
        response = self.post("/api/v1/executions", json={"tool": tool, "args": args or {}, **body})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def wait(self, execution_id, seconds=60):
        response = self.get(f"/api/v1/executions/{execution_id}", params={"wait": seconds})
        assert response.status_code == 200, response.text
        return response.json()


class Stack:
    """`with Stack(max_queued_calls=3) as stack:` runs a service with those `TOOLBELT_*` settings."""

    def __init__(self, *, workers=1, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="toolbelt-"))
        self.port, self.redis_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {
            "data_dir": self.folder / "data",
            "redis_url": f"redis://127.0.0.1:{self.redis_port}",
            "operator_key": OPERATOR_KEY,
            "secret_keys": "secret-key-for-tests",
        } | settings
        self.log_path = self.folder / "log"
        self.workers, self.apis, self._processes, self._users = [], [], [], []
        self._initial_workers = workers

    def __enter__(self):
        try:
            self.start_redis()
            if "database_url" in self.settings:
                assert self.spawn([sys.executable, "-m", "toolbelt", "migrate"]).wait() == 0, self.log()
            for _ in range(self._initial_workers):
                self.start_worker()
            self.start_api()
            if self._initial_workers:
                self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for user in self._users:
            user.close()
        for process in [*self.workers, *self.apis]:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in reversed([*self._processes, *self.workers, *self.apis]):
            stop(process)
        self._remove_volumes()
        shutil.rmtree(self.folder)

    def environment(self, **settings):
        ours = {f"TOOLBELT_{name.upper()}": str(value) for name, value in (self.settings | settings).items()}
        return os.environ | ours

    def spawn(self, command, environment=None, **settings):
        with self.log_path.open("ab") as log:
            environment = self.environment(**settings) | (environment or {})
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def start_redis(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.redis_port), "--save", "", "--dir", self.folder]
        self.redis = self.spawn(["redis-server", *options, "--loglevel", "warning"])
        eventually(lambda: accepts(self.redis_port), what="Redis listening")

    def start_api(self, port=None, **settings):
        port = port or self.port
        self.api = api = self.spawn([sys.executable, "-m", "toolbelt_api", "--port", str(port)], **settings)
        self.apis.append(api)
        eventually(lambda: accepts(port) or api.poll() is not None, 90, "the API listening")
        assert api.poll() is None, self.log()
        return api

    def start_worker(self, queues=None, docker_host=None, **settings):
        command = [sys.executable, "-m", "toolbelt_workers", *(["--queues", queues] if queues else [])]
        self.workers.append(self.spawn(command, docker_host and {"DOCKER_HOST": docker_host}, **settings))
        return self.workers[-1]

    def wait_until_ready(self):
        def ready():
            assert any(worker.poll() is None for worker in self.workers), self.log()
            return anyone.get("/readyz").status_code == 200

        anyone = self.operator()
        eventually(ready, 150, "a ready worker")

    def log(self):
        return self.log_path.read_text(errors="replace")

    def operator(self, organization_id="default", user_id="operator"):
        self._users.append(User(self.url, self.settings["operator_key"], organization_id, user_id))
        return self._users[-1]

    def user(self, role="admin", organization_id=None, user_id="user", **grant):
        """A client with a new key, in a new organisation unless one is named."""
        organization_id = organization_id or f"org-{secrets.token_hex(6)}"
        with User(self.url, self.settings["operator_key"], organization_id, None) as operator:
            made = operator.post("/api/v1/admin/keys", json={"role": role, **grant})
        assert made.status_code == 201, made.text
        user = User(self.url, made.json()["key"], organization_id, user_id)
        user.key_id = made.json()["id"]
        self._users.append(user)
        return user

    def installation(self):
        """This service's database and keys, opened in the calling process."""
        from toolbelt.installation import Installation
        from toolbelt.settings import Settings

        return Installation(
            Settings(**{k: v for k, v in self.settings.items() if k in Settings.model_fields})
        )

    def containers(self):
        """The service's running sandboxes."""
        from toolbelt.sandbox.engine import connect

        installation = self.installation()
        installation.database.close()
        ours = {"label": f"toolbelt.installation={installation.id}"}
        return connect().containers.list(filters=ours, ignore_removed=True)

    def _remove_volumes(self):
        import docker.errors

        from toolbelt.errors import ToolbeltError
        from toolbelt.sandbox.engine import connect

        if not self.workers:
            return
        with suppress(ToolbeltError):
            installation, client = self.installation(), connect()
            installation.database.close()
            ours = {"label": f"toolbelt.installation={installation.id}"}
            for thing in [
                *client.containers.list(all=True, filters=ours, sparse=True),
                *client.volumes.list(filters=ours),
            ]:
                with suppress(docker.errors.APIError):
                    thing.remove(force=True)
            client.close()


class Postgres:
    """A server on loopback. It refuses to run as root, so root runs it as `postgres`."""

    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = (found[-1] if found else Path(shutil.which("initdb") or "initdb")).parent
        self._user = "postgres" if os.geteuid() == 0 else None
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="toolbelt-pg-")), free_port()

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", self.folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self.folder} -c max_connections=200"
        self._run("pg_ctl", "-D", self.folder, "-o", options, "-l", self.folder / "log", "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", self.folder, "-m", "immediate", "-w", "stop")

    def new_database(self):
        """Its URL."""
        name = f"test_{secrets.token_hex(6)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)
