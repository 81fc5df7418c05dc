"""A dockerd of our own, for machines with no service manager. It leaves the host's network alone."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from toolbelt.errors import SetupError

NO_NETWORKING = (
    "--bridge=none",
    "--iptables=false",
    "--ip6tables=false",
    "--ip-forward=false",
    "--ip-masq=false",
)
START_SECONDS = 60
STOP_SECONDS = 30


@dataclass(frozen=True)
class PrivateEngine:
    data_dir: Path
    run_dir: Path
    """Must be short, since it holds sockets."""
    options: tuple[str, ...] = NO_NETWORKING

    @property
    def address(self) -> str:
        return f"unix://{self.run_dir}/docker.sock"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Shares the engine between processes: the first starts it, and the last to leave stops it.

        An engine that was started by hand is used and left running.
        """
        self.run_dir.mkdir(parents=True, exist_ok=True)
        with (self.run_dir / "users.lock").open("w") as users:
            with self._alone():
                fcntl.flock(users, fcntl.LOCK_SH)
                if not self.answers():
                    self._start()
            try:
                yield
            finally:
                with self._alone(), suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self.stop()

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
            connection.settimeout(START_SECONDS)
            connection.connect(str(self.run_dir / "docker.sock"))
            connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            return b" 200 " in connection.recv(64)
        return False

    def stop(self) -> None:
        """Stops the engine and its containers, if `running` started it."""
        if pid := self._live_pid("started.pid"):
            os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + STOP_SECONDS
            while self._live_pid("started.pid"):
                if time.monotonic() > deadline:
                    os.killpg(pid, signal.SIGKILL)
                time.sleep(0.05)
        (self.run_dir / "started.pid").unlink(missing_ok=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with (self.run_dir / "change.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _live_pid(self, pid_file: str) -> int | None:
        """Pid files outlive a reboot or a crash, so the process must also name this engine's folder."""
        with suppress(OSError, ValueError):
            pid = int((self.run_dir / pid_file).read_text())
            if bytes(self.run_dir) + b"/" in Path(f"/proc/{pid}/cmdline").read_bytes():
                return pid
        return None

    def _start(self) -> None:
        dockerd = shutil.which("dockerd") or shutil.which("dockerd", path="/usr/sbin")
        if not dockerd:
            raise SetupError(
                "No Docker engine is installed, and code runs only in sandboxes. "
                "Run `apt-get install docker.io`, or set DOCKER_HOST to an engine."
            )
        for pid_file in ("dockerd.pid", "exec/containerd/containerd.pid"):
            if not self._live_pid(pid_file):
                (self.run_dir / pid_file).unlink(missing_ok=True)
        command = [
            *(("unshare", "--net") if _system_bridge_in_use() else ()),
            dockerd,
            f"--data-root={self.data_dir}",
            f"--exec-root={self.run_dir}/exec",
            f"--pidfile={self.run_dir}/dockerd.pid",
            f"--host={self.address}",
            # dockerd joins the system's containerd if one runs, and must not see other engines' containers.
            f"--containerd-namespace=toolbelt-{zlib.crc32(bytes(self.data_dir)):08x}",
            *self.options,
        ]
        log_path = self.run_dir / "dockerd.log"
        with log_path.open("w") as log:
            # Its own session keeps Ctrl-C from it, so that workers can still save their workspaces.
            daemon = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        (self.run_dir / "started.pid").write_text(str(daemon.pid))
        deadline = time.monotonic() + START_SECONDS
        try:
            while not self.answers():
                if daemon.poll() is not None or time.monotonic() > deadline:
                    last_lines = " ".join(log_path.read_text(errors="replace").splitlines()[-2:])
                    raise SetupError(
                        f"The private Docker engine did not start (see {log_path}): {last_lines}"
                    )
                time.sleep(0.05)
        except BaseException:
            self.stop()
            raise


def _system_bridge_in_use() -> bool:
    """`--bridge=none` deletes docker0, so an engine beside the system's needs a network namespace."""
    return Path("/run/docker.pid").exists() and any(name == "docker0" for _, name in socket.if_nameindex())
