"""A stateful Python: runs cell after cell in one namespace, and answers each with a line of JSON."""

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import python_figures, python_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

VALUE_CHARACTERS = 15_000
CO_COROUTINE = 0x80
INTERRUPT = _signal.SIGRTMAX
"""Not SIGINT, which `os.system` ignores and user code may handle."""


class Session:
    def __init__(self) -> None:
        self._namespace = vars(python_program.new_main())
        self._cells = 0
        self._loop: Any = None

    def run(self, path: str) -> tuple[int, str | None]:
        """The cell's exit code and value."""
        _find_new_packages()
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        try:
            try:
                _signal.signal(INTERRUPT, _signal.default_int_handler)
                return 0, self._evaluate(path)
            finally:
                _signal.signal(INTERRUPT, lambda *_: None)
        except SystemExit as request:
            if request.code is None or isinstance(request.code, int):
                return (request.code or 0) % 256, None
            print(request.code, file=sys.stderr)
        except BaseException as error:
            python_program.show(error)
        return 1, None

    def _evaluate(self, path: str) -> str | None:
        import ast
        import linecache

        self._cells += 1
        name = f"<cell {self._cells}>"
        with open(path, encoding="utf-8-sig") as file:
            source = file.read()
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        tree = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        self._execute(compile(tree, name, "exec", flags))
        value = last and self._execute(compile(ast.Expression(last.value), name, "eval", flags))
        if value is None:
            return None
        self._namespace["_"] = value
        text = repr(value)
        if (dropped := len(text) - 2 * VALUE_CHARACTERS) > 0:
            gap = f"\n[... {dropped:,} characters dropped ...]\n"
            text = text[:VALUE_CHARACTERS] + gap + text[-VALUE_CHARACTERS:]
        return text

    def _execute(self, code: "CodeType") -> object:
        value = eval(code, self._namespace)
        if not code.co_flags & CO_COROUTINE:
            return value
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        task = self._loop.create_task(value)
        try:
            return self._loop.run_until_complete(task)
        finally:
            task.cancel()


def _find_new_packages() -> None:
    import importlib
    import site

    if (packages := site.getusersitepackages()) not in sys.path and os.path.isdir(packages):
        system = set(site.getsitepackages())
        sys.path.insert(next((i for i, entry in enumerate(sys.path) if entry in system), 1), packages)
    if packages in sys.path:
        site.addsitedir(packages)
    importlib.invalidate_caches()


def serve(control_fd: int, path: str) -> None:
    import json

    session, pid = Session(), os.getpid()
    sys.argv[:] = [""]
    with open(control_fd, "rb") as orders, open(control_fd, "w", closefd=False) as answers:
        while True:
            exit_code, value = session.run(path)
            if os.getpid() != pid:
                os._exit(exit_code)  # The cell forked, and this is the child.
            python_figures.save_open()
            print(json.dumps([exit_code, value]), file=answers, flush=True)
            if not (order := orders.readline()):
                return
            _, path, python_figures.folder = order.decode().split()
