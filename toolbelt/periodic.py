"""Background work that outlives its own failures."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import structlog

from toolbelt.errors import ToolbeltError

log = structlog.get_logger()


@contextmanager
def logged(event: str, **fields: str) -> Iterator[None]:
    """Log a failure and carry on. Only an unforeseen one gets a traceback."""
    try:
        yield
    except (ToolbeltError, OSError) as error:
        log.warning(event, error=str(error) or type(error).__name__, **fields)
    except Exception:
        log.exception(event, **fields)


async def every(seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    while True:
        with logged("background_work_failed", work=f"{work.__module__}.{work.__name__}"):
            await work()
        await asyncio.sleep(seconds)


@asynccontextmanager
async def in_background(*loops: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
