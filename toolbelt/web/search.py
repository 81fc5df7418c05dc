"""The three modes of search, over any shelf."""

import asyncio
import time
from collections.abc import Mapping
from functools import cached_property

from toolbelt.digest import digest
from toolbelt.tools.call import Call
from toolbelt.web.index import MAX_INDEXED_CHARACTERS, Page, rank, terms_of
from toolbelt.web.shelf import Shelf
from toolbelt.web.source import SearchSettings, Source
from toolbelt.web.web import Mode, SearchResult


class WebSearch:
    """`provider` and `api_keys`, by provider name, take the place of the environment's."""

    def __init__(
        self, shelf: Shelf, provider: str | None = None, api_keys: Mapping[str, str] | None = None
    ) -> None:
        self._shelf, self._provider, self._api_keys = shelf, provider, api_keys
        self._settings = SearchSettings()

    async def search(self, call: Call, query: str, mode: Mode, limit: int) -> list[SearchResult]:
        if mode == "indexed":
            terms = terms_of(query)
            pages = await self._shelf.find_pages(_reader(call), terms) if terms else []
            return (await asyncio.to_thread(rank, pages, terms))[:limit]
        source = self._source
        # Only spacing is evened out: providers read `OR` and `or` differently.
        key = digest(call.owner.organization_id, source.url, " ".join(query.split()))
        results = await self._shelf.get_results(key) if mode == "cached" else None
        if results is None:
            results = await source.ask(call, query)
            await self._shelf.put_results(key, results, time.time() + self._settings.search_cache_seconds)
        return results[:limit]

    async def remember(self, call: Call, url: str, title: str, text: str) -> None:
        page = Page(_storable(url), _storable(title[:500]), _storable(text[:MAX_INDEXED_CHARACTERS]))
        await self._shelf.put_page(
            _reader(call), page, time.time() + self._settings.search_index_days * 86400
        )

    async def forget(self, organization_id: str, user_id: str, url: str) -> None:
        await self._shelf.remove_page(digest(organization_id, user_id), _storable(url))

    async def aclose(self) -> None:
        await self._shelf.aclose()

    @cached_property
    def _source(self) -> Source:
        return Source.choose(self._settings, self._provider, self._api_keys)


def _reader(call: Call) -> str:
    return digest(call.owner.organization_id, call.owner.user_id)


def _storable(text: str) -> str:
    return text.replace("\0", " ").encode(errors="replace").decode()
