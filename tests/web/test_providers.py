"""Each search provider, against a loopback mock of its documented wire format."""

import json
from urllib.parse import parse_qs

import pytest

from tests.web.sites import Answer
from toolbelt.errors import ToolError
from toolbelt.web.providers import PROVIDERS
from toolbelt.web.search import WebSearch
from toolbelt.web.shelf import MemoryShelf
from toolbelt.web.source import SearchSettings, Source

KEY = "key-for-the-mock"
QUERY = "tea & crème"
URL = "https://tea.example/a?b=1&c=%20"
EXPECTED = [{"title": "Tea & milk", "url": URL, "snippet": "Add <milk> last"}]
ROW = {"title": "Tea & milk", "url": URL}

DUCK = """
<div class="result results_links result--ad"><a class="result__a" href="https://shop.example">Buy</a>
<a class="result__snippet">Cheap</a></div>
<div class="result"><a class="result__a"
href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fduckduckgo.com%2Fy.js">Ad</a></div>
<div class="result results_links web-result"><h2 class="result__title"><a rel="nofollow" class="result__a"
href="//duckduckgo.com/l/?uddg=https%3A%2F%2Ftea.example%2Fa%3Fb%3D1%26c%3D%2520&amp;rut=1">
<b>Tea</b> &amp; milk</a>
</h2><a class="result__url">tea.example</a><a class="result__snippet">Add
  &lt;<b>milk</b>&gt; last</a></div>"""

# The path, the header that carries the key, a page of results and an empty one.
WIRE = {
    "tavily": (
        "/search",
        "Authorization",
        {"results": [ROW | {"content": "Add <milk> last"}]},
        {"results": []},
    ),
    "perplexity": ("/search", "Authorization", {"id": "1", "results": EXPECTED}, {"id": "1", "results": []}),
    "brave": (
        "/res/v1/web/search",
        "X-Subscription-Token",
        {
            "type": "search",
            "web": {"results": [ROW | {"description": "Add &lt;<strong>milk</strong>&gt; last"}]},
        },
        {"type": "search", "query": {"original": QUERY}},
    ),
    "bing": (
        "/v7.0/search",
        "Ocp-Apim-Subscription-Key",
        {"webPages": {"value": [{"name": "Tea & milk", "url": URL, "snippet": "Add <milk> last"}]}},
        {"_type": "SearchResponse", "rankingResponse": {}},
    ),
    "searxng": (
        "/search",
        None,
        {"results": [ROW | {"content": "Add <milk> last"}], "unresponsive_engines": [["one", "timeout"]]},
        {"results": [], "unresponsive_engines": []},
    ),
    "duckduckgo": ("/html/", None, DUCK, '<div class="no-results">No  results.</div>'),
}


@pytest.fixture
def search(run, backends, site, monkeypatch):
    async def search(provider, answer):
        monkeypatch.setenv("TOOLBELT_SEARCH_URL", site.url)
        monkeypatch.setenv("TOOLBELT_SEARCH_PROVIDER", provider)
        monkeypatch.setenv(PROVIDERS[provider].key_variable or "UNUSED", KEY)
        backends.web = WebSearch(MemoryShelf())
        site.routes[WIRE[provider][0]] = answer
        return await run("web_search", query=QUERY)

    return search


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_provider_is_asked_and_read_in_its_own_format(search, site, provider):
    _, key_header, page, empty = WIRE[provider]
    assert (await search(provider, Answer(page))).result == EXPECTED
    [seen] = site.seen
    if key_header == "Authorization":
        assert seen.headers[key_header] == f"Bearer {KEY}"
        assert json.loads(seen.body) == {"query": QUERY, "max_results": 10}
    else:
        extra = {"searxng": {"format": ["json"]}, "duckduckgo": {}}.get(provider, {"count": ["10"]})
        assert parse_qs(seen.body.decode() or seen.target.partition("?")[2]) == {"q": [QUERY], **extra}
        assert not key_header or seen.headers[key_header] == KEY
    assert (await search(provider, Answer(empty))).result == []


@pytest.mark.parametrize(
    ("provider", "status", "body", "code", "words"),
    [
        ("tavily", 401, {"detail": {"error": f"Invalid key {KEY}"}}, "search_bad_key", "TAVILY_API_KEY"),
        ("tavily", 432, {"detail": {"error": "Plan limit"}}, "search_quota", "quota"),
        ("tavily", 433, {"detail": {"error": "Spending limit"}}, "search_quota", "quota"),
        ("tavily", 429, {}, "search_rate_limited", "Wait"),
        ("tavily", 500, "", "search_failed", "HTTP 500"),
        ("perplexity", 401, {"error": {"type": "invalid_api_key"}}, "search_bad_key", "PERPLEXITY_API_KEY"),
        ("perplexity", 401, {"error": {"type": "insufficient_quota"}}, "search_quota", "quota"),
        ("brave", 422, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, "search_bad_key", "BRAVE_SEARCH"),
        ("brave", 429, {"error": {"code": "QUOTA_LIMITED"}}, "search_quota", "quota"),
        ("brave", 429, {"error": {"code": "RATE_LIMITED"}}, "search_rate_limited", "rate"),
        ("bing", 401, {"_type": "ErrorResponse"}, "search_bad_key", "retired"),
        ("bing", 403, {"_type": "ErrorResponse"}, "search_quota", "retired"),
        ("bing", 410, "", "search_failed", "2025-08-11"),
        ("searxng", 403, "Forbidden", "search_blocked", "search.formats"),
        (
            "searxng",
            200,
            {"results": [], "unresponsive_engines": [["a", "CAPTCHA"]]},
            "search_blocked",
            "block",
        ),
        ("duckduckgo", 202, "", "search_blocked", "block"),
        ("duckduckgo", 200, '<form id="challenge-form"></form>', "search_blocked", "block"),
    ],
)
async def test_each_refusal_has_its_own_error(search, provider, status, body, code, words):
    outcome = await search(provider, Answer(body, status))
    assert outcome.error_code == code
    assert words in outcome.error
    assert KEY not in outcome.error


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_reply_of_another_shape_is_never_an_empty_list(search, provider):
    for body in ("<html>Sign in to the Wi-Fi</html>", {}, [], {"results": [1]}, "<![x["):
        assert (await search(provider, Answer(body))).error_code == "search_failed"


@pytest.mark.parametrize(
    ("variables", "url"),
    [
        ({}, "https://html.duckduckgo.com/html/"),
        ({"BING_SEARCH_API_KEY": "k"}, "https://html.duckduckgo.com/html/"),
        ({"PERPLEXITY_API_KEY": "k", "TAVILY_API_KEY": ""}, "https://api.perplexity.ai/search"),
        ({"PERPLEXITY_API_KEY": "k", "TAVILY_API_KEY": "k"}, "https://api.tavily.com/search"),
        ({"BRAVE_API_KEY": "k"}, "https://api.search.brave.com/res/v1/web/search"),
        ({"SEARXNG_URL": "http://a.test/searx/"}, "http://a.test/searx/search"),
        ({"TAVILY_API_KEY": "k", "TOOLBELT_SEARCH_URL": "http://a.test/v2/find"}, "http://a.test/v2/find"),
    ],
)
def test_the_environment_chooses_the_provider(monkeypatch, variables, url):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Source.choose(SearchSettings()).url == url


@pytest.mark.parametrize(
    ("provider", "words"),
    [("Tavily", "TAVILY_API_KEY"), ("searxng", "SEARXNG_URL"), ("gogle", "Choose from")],
)
def test_a_provider_that_is_not_set_up_says_what_it_needs(provider, words):
    with pytest.raises(ToolError, match=words):
        Source.choose(SearchSettings(), provider)
