"""Chooses the zygote that a Python program is forked from.

A program that opens by importing slow libraries gets a zygote that has imported exactly those. Nothing of
the program runs before such imports, so it cannot tell.
"""

import _socket
import contextlib
import os
import re
import signal
import struct
import sys
import threading
import time

from . import WORKSPACE, processes, tags
from .ahead import Supply
from .jobs import standard_fds
from .output import abandon

SLOW_MODULES = ("numpy", "pandas", "openpyxl", "matplotlib", "matplotlib.pyplot")
MAX_SLOW_ZYGOTES = 2
IDLE_SECONDS = 120
USER_SITE = f"{processes.PACKAGES}/python/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
ROOT = os.path.dirname(os.path.dirname(__file__))
START = f"__import__('sys').path[0] = {ROOT!r}; __import__('runner.python_zygote').python_zygote.main()"
OPENING = re.compile(r"""(?:(?:import|from) [^;#\n]*|#.*|[;\s]|"{3}(?s:.*?)"{3})*+""")
IMPORT = re.compile(r"\b(?:from +([\w.]+) +import|import) +([\w., ]+)")
SHADOWABLE = sys.stdlib_module_names | set(SLOW_MODULES)


class Zygote:
    def __init__(self, modules: tuple[str, ...], packages_version: int) -> None:
        self.packages_version = packages_version
        self.used_at = time.monotonic()
        self.supply = Supply(self._fork)
        self._modules = modules
        self._pid = 0
        self._socket: _socket.socket | None = None

    def close(self) -> None:
        """The zygote exits once the programs that it forked have."""
        self.supply.close()
        self._socket = None

    def _fork(self, fds: list[int]) -> processes.Process:
        child = processes.Process()
        rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("5i", *fds, child.report_fd))]
        if self._socket:
            tags.send(self._pid, signal.SIGCONT)  # User code may have stopped it.
            with contextlib.suppress(OSError):
                self._socket.sendmsg([b"f"], rights, _socket.MSG_DONTWAIT)
                return child
        try:
            self._start().sendmsg([b"f"], rights)
        except BaseException:
            child.close()
            raise
        return child

    def _start(self) -> _socket.socket:
        self._socket, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        # Python sets up its standard streams for the kinds of file that it finds, so they match a program's.
        fds, pipes = standard_fds()
        try:
            process = processes.spawn(["python3", "-u", "-c", START, *self._modules], [*fds, theirs.fileno()])
            self._pid = process.pid
            process.close()
        finally:
            processes.close(*fds)
            theirs.close()
            for fd in pipes:
                abandon(fd)
        return self._socket


_zygotes: dict[tuple[str, ...], Zygote] = {}
_lock = threading.Lock()


def supply_for(code: str) -> Supply:
    modules, version = _slow_imports(code), packages_version()
    with _lock:
        zygote = _zygotes.pop(modules, None)
        if zygote is None or zygote.packages_version != version:
            if zygote:
                zygote.close()
            zygote = Zygote(modules, version)
        zygote.used_at = time.monotonic()
        _zygotes[modules] = zygote
        for key in [key for key in _zygotes if key][:-MAX_SLOW_ZYGOTES]:
            _zygotes.pop(key).close()
    return zygote.supply


def retire_idle() -> bool:
    """End the large zygotes that have not been used lately. True if some remain."""
    with _lock:
        for key, zygote in list(_zygotes.items()):
            if key and time.monotonic() - zygote.used_at > IDLE_SECONDS:
                _zygotes.pop(key).close()
        return any(_zygotes)


def packages_version(witness: str = USER_SITE) -> int:
    """Changes when a package is installed or removed, which a started interpreter may not notice."""
    try:
        return os.stat(witness).st_mtime_ns
    except OSError:
        return 0


def _slow_imports(code: str) -> tuple[str, ...]:
    if not any(module in code for module in SLOW_MODULES) or not (opening := OPENING.match(code)):
        return ()
    imported = set()
    for package, names in IMPORT.findall(opening[0]):
        for name in names.split(","):
            full_name = ".".join([package, *name.split()[:1]]).strip(".")
            imported |= {module for module in SLOW_MODULES if f"{full_name}.".startswith(f"{module}.")}
    local = {name.removesuffix(".py") for name in os.listdir(WORKSPACE) if name.endswith(".py")}
    if local & SHADOWABLE or any(
        re.search(rf"(import|from) +{re.escape(name)}\b", opening[0]) for name in local
    ):
        return ()
    return tuple(module for module in SLOW_MODULES if module in imported)
