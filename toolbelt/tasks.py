import asyncio
from collections.abc import Awaitable


class Tasks(set[asyncio.Future[None]]):
    """Work in the background that has not ended. The event loop itself holds a task only weakly."""

    def start(self, work: Awaitable[None]) -> asyncio.Future[None]:
        task = asyncio.ensure_future(work)
        self.add(task)
        task.add_done_callback(self.discard)
        return task
