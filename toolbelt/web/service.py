"""The service's network back ends, for `Installation.part`."""

import asyncio
import json
from typing import TYPE_CHECKING

from toolbelt.store import web as store
from toolbelt.store.database import Database
from toolbelt.web.index import MAX_CANDIDATES, MAX_PAGES_PER_USER, Page
from toolbelt.web.search import WebSearch, digest
from toolbelt.web.web import SearchResult

if TYPE_CHECKING:
    from toolbelt.egress.guarded import GuardedFetch
    from toolbelt.installation import Installation


def fetch(installation: "Installation") -> "GuardedFetch":
    from toolbelt.egress.guarded import GuardedFetch

    return GuardedFetch()


def web(installation: "Installation") -> WebSearch:
    return WebSearch(DatabaseShelf(installation.database))


class DatabaseShelf:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get_results(self, key: str) -> list[SearchResult] | None:
        found = await self._database.read(store.get_results, key)
        return None if found is None else [SearchResult(**result) for result in json.loads(found)]

    async def put_results(self, key: str, results: list[SearchResult], expires_at: float) -> None:
        text = json.dumps([result.model_dump() for result in results])
        await self._database.run(store.put, store.SearchRow(key=key, expires_at=expires_at, results=text))

    async def put_page(self, reader: str, page: Page, expires_at: float) -> None:
        words = await asyncio.to_thread(page.words)
        key = digest(reader, page.url)
        row = store.PageRow(key=key, reader=reader, expires_at=expires_at, words=words, **vars(page))
        await self._database.run(store.put_page, row, MAX_PAGES_PER_USER)

    async def remove_page(self, reader: str, url: str) -> None:
        await self._database.run(store.remove_page, digest(reader, url))

    async def find_pages(self, reader: str, terms: list[str]) -> list[Page]:
        rows = await self._database.read(store.find_pages, reader, terms, MAX_CANDIDATES)
        return [Page(row.url, row.title, row.text) for row in rows]
