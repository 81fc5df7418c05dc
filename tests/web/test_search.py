"""The three modes of search, in memory and on both databases."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import select

from tests.web.sites import Answer
from toolbelt.errors import InvalidArguments
from toolbelt.identity import Owner
from toolbelt.store.web import PageRow, SearchRow
from toolbelt.web.database_shelf import DatabaseShelf
from toolbelt.web.index import MAX_INDEXED_CHARACTERS, Page, rank, terms_of
from toolbelt.web.search import WebSearch
from toolbelt.web.shelf import MemoryShelf
from toolbelt_workers.chores import web_expiry


@pytest.fixture
async def shelves(installation, site, monkeypatch):
    def answer(seen):
        rows = [{"title": f"asked {len(site.seen)}\0", "url": f"https://a.test/{n}"} for n in range(12)]
        return Answer({"results": rows})

    site.routes["/search"] = answer
    monkeypatch.setenv("SEARXNG_URL", site.url)
    yield MemoryShelf(), (stored := DatabaseShelf(installation.database))
    await stored.aclose()


async def urls(web, call, query):
    return [result.url for result in await web.search(call, query, "indexed", 10)]


async def test_live_always_asks_and_cached_asks_once_in_each_organisation(shelves, call, site):
    colleague, stranger = (replace(call, owner=Owner(name, "bob")) for name in ("acme", "other"))
    for shelf in shelves:
        site.seen.clear()
        web = WebSearch(shelf)
        steps = [
            (call, "cached"),
            (colleague, "cached"),
            (call, "live"),
            (call, "cached"),
            (stranger, "cached"),
        ]
        titles = [(await web.search(who, "tea  pot", mode, 1))[0].title for who, mode in steps]
        assert titles == [f"asked {n}\0" for n in (1, 1, 2, 2, 3)]
        assert len(await web.search(call, "tea pot", "cached", 10)) == 10
        assert len(site.seen) == 3


async def test_what_has_expired_is_not_used_and_is_then_removed(
    shelves, installation, call, site, monkeypatch
):
    await WebSearch(shelves[1]).remember(call, "kept", "", "tea")
    monkeypatch.setenv("TOOLBELT_SEARCH_CACHE_SECONDS", "0")
    monkeypatch.setenv("TOOLBELT_SEARCH_INDEX_DAYS", "0")
    for web in map(WebSearch, shelves):
        assert await web.search(call, "tea", "cached", 1) != await web.search(call, "tea", "cached", 1)
        await web.remember(call, "old", "", "coffee")
        assert await urls(web, call, "coffee") == []
    await web_expiry.run(installation)
    with installation.database.transaction() as session:
        assert session.exec(select(SearchRow)).all() == []
        assert session.exec(select(PageRow.url)).all() == ["kept"]


async def test_indexed_finds_only_what_this_user_has_read(shelves, call, site):
    for web in map(WebSearch, shelves):
        await web.remember(call, "menu", "Menu", "The cake is the thing. Refunds: none.")
        await web.remember(call, "terms", "Terms", "filler " * 500 + "Our REFUND policy\0 lasts 30 days.")
        await web.remember(call, "tokyo", "案内", "東京都の天気は晴れです。Crème_brûlée")
        best, second = await web.search(call, "What is the refund policy?", "indexed", 5)
        assert (best.url, best.title, second.url) == ("terms", "Terms", "menu")
        assert best.snippet.endswith("filler Our REFUND policy lasts 30 days.")
        assert await urls(web, call, "天気") == await urls(web, call, "BRÛLÉE") == ["tokyo"]
        assert await urls(web, call, "fund") == await urls(web, call, "%_'") == []
        for other in (Owner("acme", "bob"), Owner("other", "ann")):
            assert await urls(web, replace(call, owner=other), "refund") == []
        await web.remember(call, "menu", "Menu", "Only cake")
        await web.forget("acme", "ann", "terms")
        assert await urls(web, call, "refund") == []
    assert site.seen == []


async def test_a_page_reaches_other_workers_unless_its_source_was_deleted_first(shelves, installation, call):
    here, elsewhere = WebSearch(shelves[1]), WebSearch(DatabaseShelf(installation.database))
    await elsewhere.forget("acme", "ann", "deleted")
    for url in ("deleted", "kept"):
        await here.remember(call, url, "", "tea")
    await here.aclose()
    assert await urls(elsewhere, call, "tea") == ["kept"]


async def test_the_index_keeps_the_newest_pages_and_the_start_of_a_long_one(shelves, call, monkeypatch):
    for module in ("shelf", "database_shelf"):
        monkeypatch.setattr(f"toolbelt.web.{module}.MAX_PAGES_PER_USER", 2)
    for web in map(WebSearch, shelves):
        for url in "abc":
            await web.remember(call, url, "", "inside".rjust(MAX_INDEXED_CHARACTERS) + " beyond")
        assert sorted(await urls(web, call, "inside")) == ["b", "c"]
        assert await urls(web, call, "beyond") == []


@pytest.mark.parametrize(("limit", "count"), [(None, 5), (0, 1), (-3, 1), (7, 7), (11, 10)])
async def test_the_limit_is_clamped(run, backends, site, monkeypatch, limit, count):
    site.routes["/search"] = Answer({"results": [{"url": f"https://a.test/{n}"} for n in range(20)]})
    monkeypatch.setenv("SEARXNG_URL", site.url)
    backends.web = WebSearch(MemoryShelf())
    assert len((await run("web_search", query="tea", limit=limit)).result) == count


@pytest.mark.parametrize("query", ["  ", "a" * 2001], ids=["empty", "long"])
async def test_an_empty_or_overlong_query_is_refused(run, query):
    with pytest.raises(InvalidArguments, match="query"):
        await run("web_search", query=query)


@given(st.text(), st.text())
def test_a_page_has_every_term_of_its_own_text(text, title):
    page = Page("url", title, text)
    assert all(f" {term}" in page.words() for term in terms_of(text))
    assert rank([page], terms_of(text))[0].url == "url"
