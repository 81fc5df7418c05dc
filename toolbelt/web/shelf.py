"""Where cached searches and indexed pages are kept. The service uses `DatabaseShelf`."""

import time
from collections import defaultdict
from typing import Protocol

from toolbelt.web.index import MAX_CANDIDATES, MAX_PAGES_PER_USER, Page
from toolbelt.web.web import SearchResult


class Shelf(Protocol):
    async def get_results(self, key: str) -> list[SearchResult] | None: ...

    async def put_results(self, key: str, results: list[SearchResult], expires_at: float) -> None: ...

    async def put_page(self, reader: str, page: Page, expires_at: float) -> None: ...

    async def remove_page(self, reader: str, url: str) -> None: ...

    async def find_pages(self, reader: str, terms: list[str]) -> list[Page]:
        """The reader's pages that have the most of the terms, and at least one."""

    async def aclose(self) -> None: ...


class MemoryShelf:
    def __init__(self) -> None:
        self._results: dict[str, tuple[list[SearchResult], float]] = {}
        self._pages: dict[str, dict[str, tuple[Page, str, float]]] = defaultdict(dict)

    async def get_results(self, key: str) -> list[SearchResult] | None:
        results, expires_at = self._results.get(key, (None, 0))
        return results if expires_at > time.time() else None

    async def put_results(self, key: str, results: list[SearchResult], expires_at: float) -> None:
        now = time.time()
        self._results = {other: entry for other, entry in self._results.items() if entry[1] > now}
        self._results[key] = results, expires_at

    async def put_page(self, reader: str, page: Page, expires_at: float) -> None:
        await self.remove_page(reader, page.url)
        pages = self._pages[reader]
        pages[page.url] = page, page.words(), expires_at
        if len(pages) > MAX_PAGES_PER_USER:
            del pages[next(iter(pages))]

    async def remove_page(self, reader: str, url: str) -> None:
        self._pages[reader].pop(url, None)

    async def find_pages(self, reader: str, terms: list[str]) -> list[Page]:
        counted = [
            (count, expires_at, page)
            for page, words, expires_at in self._pages[reader].values()
            if expires_at > time.time() and (count := sum(f" {term}" in words for term in terms))
        ]
        counted.sort(key=lambda entry: entry[:2], reverse=True)
        return [page for _, _, page in counted[:MAX_CANDIDATES]]

    async def aclose(self) -> None:
        self._results.clear()
        self._pages.clear()
