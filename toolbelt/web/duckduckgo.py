"""DuckDuckGo has no search API, so this reads its page for browsers without JavaScript."""

from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urlsplit

from toolbelt.egress.fetch import Request, Response
from toolbelt.web.web import Refusal, SearchResult

_FIELDS = {"result__a": "title", "result__snippet": "snippet"}


def ask(url: str, key: str, query: str) -> Request:
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    return Request(url, "POST", headers, body=urlencode({"q": query}).encode(), max_bytes=2 << 20)


def read(reply: Response) -> list[SearchResult] | Refusal:
    page = _Page()
    page.feed(reply.text)
    if "challenge-form" in page.marks or "anomaly-modal__modal" in page.marks:
        return Refusal.BLOCKED
    if not page.rows and not page.marks & {"no-results", "result--no-result"}:
        return Refusal.UNREADABLE
    return [SearchResult(**row) for row in page.rows if row["url"]]


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[dict[str, str]] = []
        self.marks: set[str | None] = set()
        """Every class and id on the page."""
        self._in_advert = False
        self._open: tuple[str, str] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        classes = (attributes.get("class") or "").split()
        self.marks.update(classes, [attributes.get("id")])
        if "result" in classes:
            self._in_advert = "result--ad" in classes
        if "result__a" in classes:
            url = "" if self._in_advert else _target(attributes.get("href") or "")
            self.rows.append({"title": "", "url": url, "snippet": ""})
        for name in _FIELDS.keys() & classes:
            self._open = tag, _FIELDS[name]

    def handle_endtag(self, tag: str) -> None:
        if self._open and self._open[0] == tag:
            self._open = None

    def handle_data(self, data: str) -> None:
        if self._open and self.rows:
            self.rows[-1][self._open[1]] += data


def _target(link: str) -> str:
    """Where a result's link leads, or nothing for an advert's."""
    parts = urlsplit(link)
    if parts.path == "/l/" and (wrapped := parse_qs(parts.query).get("uddg")):
        parts = urlsplit(link := wrapped[0])
    advert = parts.hostname == "duckduckgo.com" and parts.path == "/y.js"
    return link if parts.scheme in ("http", "https") and not advert else ""
