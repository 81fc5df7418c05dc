"""The library's own event loop.

Sandboxes and connections belong to the loop that opened them. Keeping them on this one lets them outlive
each `asyncio.run`, and serve synchronous callers too. The program's own code is called on the program's loop.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def own_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if (pid := os.getpid()) not in _loops:
            _loops[pid] = asyncio.new_event_loop()
            threading.Thread(target=_loops[pid].run_forever, name="toolbelt", daemon=True).start()
        return _loops[pid]


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


def block_on(work: Coroutine[Any, Any, T]) -> T:
    if threading.current_thread().name == "toolbelt":
        work.close()
        raise RuntimeError("An async tool or back end must await `execute`, since blocking would stall it")
    future = asyncio.run_coroutine_threadsafe(work, own_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


def block_at_exit(work: Coroutine[Any, Any, T]) -> T:
    """Thread pools take no work once the interpreter is exiting."""
    own_loop().set_default_executor(_Inline())
    return block_on(work)


async def call_either(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call the program's function, async or not, without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    result = await asyncio.to_thread(function, *arguments, **keywords)
    return await result if inspect.isawaitable(result) else result


class Injected:
    """A back end of the program's, called on the program's loop."""

    def __init__(self, backend: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._backend, self._loop = backend, loop

    def __getattr__(self, name: str) -> "Injected":
        return Injected(getattr(self._backend, name), self._loop)

    async def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return await run_on(self._loop, call_either(self._backend, *arguments, **keywords))


class _Inline(ThreadPoolExecutor):
    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future
