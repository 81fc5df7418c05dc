"""Each search provider's wire format. Adding a provider is one entry in `PROVIDERS`."""

import html
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from toolbelt.egress.fetch import Request, Response
from toolbelt.web import duckduckgo
from toolbelt.web.web import MAX_RESULTS, Refusal, SearchResult

_USUAL_REFUSALS = {401: Refusal.BAD_KEY, 402: Refusal.QUOTA, 403: Refusal.BLOCKED, 429: Refusal.RATE_LIMITED}
_HIGHLIGHT = re.compile(r"</?(?:strong|b)>")


@dataclass(frozen=True)
class Provider:
    name: str
    origin: str | None
    path: str
    ask: Callable[[str, str, str], Request]
    """From the endpoint, the key and the query."""
    read: Callable[[Response], list[SearchResult] | Refusal]
    key_variable: str | None = None
    statuses: Mapping[int, Refusal] = field(default_factory=dict)
    markers: Mapping[bytes, Refusal] = field(default_factory=dict)
    """Words in an error's body that say more than its status does."""
    note: str = ""
    """Added to each of its errors."""

    def results(self, reply: Response) -> list[SearchResult] | Refusal:
        if reply.status != 200:
            marked = (refusal for marker, refusal in self.markers.items() if marker in reply.body)
            return next(marked, {**_USUAL_REFUSALS, **self.statuses}.get(reply.status, Refusal.FAILED))
        try:
            return self.read(reply)
        except (ValueError, KeyError, TypeError, AttributeError, AssertionError):
            return Refusal.UNREADABLE


def _post_json(url: str, key: str, query: str) -> Request:
    body = json.dumps({"query": query, "max_results": MAX_RESULTS}).encode()
    return Request(
        url, "POST", {"Content-Type": "application/json"}, {"Authorization": f"Bearer {key}"}, body
    )


def _get_json(key_header: str | None, **parameters: Any) -> Callable[[str, str, str], Request]:
    def ask(url: str, key: str, query: str) -> Request:
        url += ("&" if "?" in url else "?") + urlencode({"q": query, **parameters})
        return Request(url, "GET", {"Accept": "application/json"}, {key_header: key} if key_header else {})

    return ask


def _rows(rows: Any, title: str, snippet: str, clean: Callable[[str], str] = str) -> list[SearchResult]:
    return [
        SearchResult(title=clean(row.get(title) or ""), url=row["url"], snippet=clean(row.get(snippet) or ""))
        for row in rows
        if row.get("url")
    ]


def _read_bing(reply: Response) -> list[SearchResult] | Refusal:
    page = json.loads(reply.body)
    if "webPages" not in page:
        return [] if page["_type"] == "SearchResponse" else Refusal.UNREADABLE
    return _rows(page["webPages"]["value"], "name", "snippet")


def _read_brave(reply: Response) -> list[SearchResult] | Refusal:
    page = json.loads(reply.body)
    if not page.get("web"):
        return [] if page["type"] == "search" else Refusal.UNREADABLE
    rows = page["web"]["results"]
    return _rows(rows, "title", "description", lambda text: html.unescape(_HIGHLIGHT.sub("", text)))


def _read_searxng(reply: Response) -> list[SearchResult] | Refusal:
    page = json.loads(reply.body)
    if not page["results"] and page.get("unresponsive_engines"):
        return Refusal.BLOCKED
    return _rows(page["results"], "title", "content")


PROVIDERS = {
    "tavily": Provider(
        "Tavily",
        "https://api.tavily.com",
        "/search",
        _post_json,
        lambda reply: _rows(json.loads(reply.body)["results"], "title", "content"),
        "TAVILY_API_KEY",
        statuses={432: Refusal.QUOTA, 433: Refusal.QUOTA},
    ),
    "perplexity": Provider(
        "Perplexity",
        "https://api.perplexity.ai",
        "/search",
        _post_json,
        lambda reply: _rows(json.loads(reply.body)["results"], "title", "snippet"),
        "PERPLEXITY_API_KEY",
        markers={b"insufficient_quota": Refusal.QUOTA},
    ),
    "brave": Provider(
        "Brave",
        "https://api.search.brave.com",
        "/res/v1/web/search",
        _get_json("X-Subscription-Token", count=MAX_RESULTS),
        _read_brave,
        "BRAVE_SEARCH_API_KEY",
        markers={b"SUBSCRIPTION_TOKEN_INVALID": Refusal.BAD_KEY, b"QUOTA_LIMITED": Refusal.QUOTA},
    ),
    "bing": Provider(
        "Bing",
        "https://api.bing.microsoft.com",
        "/v7.0/search",
        _get_json("Ocp-Apim-Subscription-Key", count=MAX_RESULTS),
        _read_bing,
        "BING_SEARCH_API_KEY",
        statuses={403: Refusal.QUOTA},
        note="Microsoft retired Bing Web Search on 2025-08-11: choose another TOOLBELT_SEARCH_PROVIDER, "
        "or set TOOLBELT_SEARCH_URL to a compatible service",
    ),
    "searxng": Provider(
        "SearXNG",
        None,
        "/search",
        _get_json(None, format="json"),
        _read_searxng,
        statuses={403: Refusal.JSON_OFF},
    ),
    "duckduckgo": Provider(
        "DuckDuckGo",
        "https://html.duckduckgo.com",
        "/html/",
        duckduckgo.ask,
        duckduckgo.read,
        statuses={202: Refusal.BLOCKED, 418: Refusal.BLOCKED},
        note="A provider with a key, such as TAVILY_API_KEY, is more dependable",
    ),
}
