"""The service's shelf. Pages are written a moment after the call that read them, so it need not wait."""

import asyncio
import json
from typing import Any

import structlog

from toolbelt.digest import digest
from toolbelt.store import web as store
from toolbelt.store.database import Database
from toolbelt.tasks import Tasks
from toolbelt.web.index import MAX_CANDIDATES, MAX_PAGES_PER_USER, Page
from toolbelt.web.web import SearchResult

_GATHER_SECONDS = 0.1
_MAX_PENDING_CHARACTERS = 4_000_000

log = structlog.get_logger()


class DatabaseShelf:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: dict[str, tuple[str, Page, float]] = {}
        self._writing = asyncio.Lock()
        self._writers = Tasks()

    async def get_results(self, key: str) -> list[SearchResult] | None:
        found = await self._database.read(store.get_results, key)
        return None if found is None else [SearchResult(**result) for result in json.loads(found)]

    async def put_results(self, key: str, results: list[SearchResult], expires_at: float) -> None:
        text = json.dumps([result.model_dump() for result in results])
        await self._database.run(
            store.put_results, store.SearchRow(key=key, expires_at=expires_at, results=text)
        )

    async def put_page(self, reader: str, page: Page, expires_at: float) -> None:
        if sum(len(pending.text) for _, pending, _ in self._pending.values()) > _MAX_PENDING_CHARACTERS:
            await self._written()
        if not self._pending:
            self._writers.start(self._write_soon())
        self._pending[digest(reader, page.url)] = reader, page, expires_at

    async def remove_page(self, reader: str, url: str) -> None:
        await self._database.run(store.remove_page, digest(reader, url))

    async def find_pages(self, reader: str, terms: list[str]) -> list[Page]:
        await self._written()
        if not (rows := await self._database.read(store.find_pages, reader, terms, MAX_CANDIDATES)):
            await asyncio.sleep(2 * _GATHER_SECONDS)  # Another worker may be about to write the page.
            rows = await self._database.read(store.find_pages, reader, terms, MAX_CANDIDATES)
        return [Page(row.url, row.title, row.text) for row in rows]

    async def aclose(self) -> None:
        await self._written()

    async def _written(self) -> None:
        if self._writers:
            await asyncio.wait(self._writers)

    async def _write_soon(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        async with self._writing:
            batch, self._pending = self._pending, {}
            try:
                await self._database.run(
                    store.put_pages, await asyncio.to_thread(_rows, batch), MAX_PAGES_PER_USER
                )
            except Exception:
                log.exception("pages were left out of indexed search", count=len(batch))


def _rows(batch: dict[str, tuple[str, Page, float]]) -> list[dict[str, Any]]:
    return [
        {"key": key, "reader": reader, "expires_at": expires_at, "words": page.words(), **vars(page)}
        for key, (reader, page, expires_at) in batch.items()
    ]
