"""What one `toolbelt up` must have to itself: its data folder and its port."""

import errno
import fcntl
import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolbelt.errors import SetupError


@contextmanager
def data_folder(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "up.lock").open("w")
    except OSError as error:
        raise SetupError(f"Cannot write to {folder} ({error.strerror}). Set TOOLBELT_DATA_DIR.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            where = f" at {url}" if (url := announced_url(folder)) else ""
            raise SetupError(
                f"Toolbelt is already running on {folder}{where}. "
                "Stop it, or set TOOLBELT_DATA_DIR and --port for a second one."
            ) from None
        yield


@contextmanager
def announcement(folder: Path, url: str) -> Iterator[None]:
    """Tells clients on this machine where the server is."""
    draft = folder / "server.json.new"
    draft.write_text(json.dumps({"url": url}))
    path = draft.replace(folder / "server.json")
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def announced_url(folder: Path) -> str | None:
    try:
        return str(json.loads((folder / "server.json").read_text())["url"])
    except FileNotFoundError:
        return None


def check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use. Stop what holds it, or choose another with --port."
            ) from None
        raise SetupError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None


def local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
