"""A started Python that forks a child for each program. It runs apart from the runner, as user code does.

A child leaves through the interpreter's own finalisation, so files are flushed, threads are joined and
`atexit` runs. Whatever is imported here stays loaded in every program, so it is kept to built-in modules.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import os
import select
import sys

from . import python_figures, python_program, python_session

CONTROL_FD = 3
WARM_UP = "def f(a, *b):\n for c in b: print(f'{a!r}', [c * 2.5 + 1], sep='')"


def main() -> None:
    modules = sys.argv[1:]
    for name in [name for name in sys.modules if name.partition(".")[0] == __package__]:
        del sys.modules[name]
    del sys.path[0]
    python_figures.watch_for_pyplot()
    for name in modules:
        try:  # noqa: SIM105
            __import__(name)
        except Exception:
            pass  # The program's own import will say what is wrong.
    sys.path.insert(0, os.getcwd())
    compile(WARM_UP, "", "exec")
    gc.collect()
    gc.freeze()
    _fork_on_request()
    _become_program()


def _fork_on_request() -> None:
    """Returns in each child. The parent reports their exit codes, and ends after the last."""
    requests = _socket.socket(fileno=CONTROL_FD)
    child_ended_fd, wakeup_fd = os.pipe2(os.O_NONBLOCK)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.set_wakeup_fd(wakeup_fd, warn_on_full_buffer=False)
    reports: dict[int, int] = {}
    sources = [child_ended_fd, CONTROL_FD]
    while reports or CONTROL_FD in sources:
        ready = select.select(sources, [], [])[0]
        if child_ended_fd in ready:
            os.read(child_ended_fd, 4096)
            _report_exits(reports)
        if CONTROL_FD not in ready:
            continue
        if not (rights := requests.recvmsg(1, _socket.CMSG_SPACE(20))[1]):
            sources.remove(CONTROL_FD)
            continue
        *fds, report_fd = memoryview(rights[0][2]).cast("i")
        try:
            pid = os.fork()
        except OSError:
            fds.append(report_fd)
        else:
            if pid == 0:
                _signal.set_wakeup_fd(-1)
                _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
                requests.detach()
                for target, fd in enumerate(fds):
                    os.dup2(fd, target)
                for fd in (*fds, report_fd, child_ended_fd, wakeup_fd, *reports.values()):
                    os.close(fd)
                return
            reports[pid] = report_fd
        for fd in fds:
            os.close(fd)
    os._exit(0)


def _report_exits(reports: dict[int, int]) -> None:
    while reports and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if (fd := reports.pop(ended[0], None)) is not None:
            code = os.waitstatus_to_exitcode(ended[1])
            try:  # noqa: SIM105
                os.write(fd, bytes([code if code >= 0 else 128 - code]))
            except BrokenPipeError:
                pass
            os.close(fd)


def _become_program() -> None:
    os.setsid()
    os.set_inheritable(CONTROL_FD, False)
    if legacy_random := sys.modules.get("numpy.random"):
        legacy_random.seed()
    exec(compile(WARM_UP, "", "exec"), {})  # Takes the page faults of a first compile before a caller waits.
    try:
        os.write(CONTROL_FD, b"%d" % os.getpid())
        mode, path, python_figures.folder = os.read(CONTROL_FD, 4096).decode().split()
    except (OSError, ValueError):
        os._exit(0)
    if mode == "cell":
        python_session.serve(CONTROL_FD, path)
    else:
        os.close(CONTROL_FD)
        python_program.run(path)
