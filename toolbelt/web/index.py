"""Words, ranking and snippets for `indexed` search. A query's word matches any word that it begins."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from toolbelt.web.web import SearchResult

MAX_INDEXED_CHARACTERS = 1_000_000
MAX_PAGES_PER_USER = 5000
MAX_CANDIDATES = 40

_MAX_TERMS = 16
_SNIPPET_CHARACTERS = 300
# Thai, Japanese and Chinese put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_INSIDE_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{2}}")
_FILLER = frozenset(_WORD.findall("a an and are do does for how in is it of on or the to was what with"))


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    text: str

    def words(self) -> str:
        """Each distinct word, after a space."""
        pieces = set(f"{self.title} {self.text}".lower().split())
        return " " + " ".join(set(_WORD.findall(" ".join(pieces))))


def terms_of(query: str) -> list[str]:
    words = list(dict.fromkeys(_WORD.findall(query.lower())))
    return ([word for word in words if word not in _FILLER] or words)[:_MAX_TERMS]


def rank(pages: list[Page], terms: list[str]) -> list[SearchResult]:
    """Pages with more of the terms come first, then those where rare terms are frequent or in the title."""
    places = [_places(page.text, terms) for page in pages]
    rarity = {term: math.log(1 + len(pages) / (1 + sum(bool(p[term]) for p in places))) for term in terms}

    def score(entry: tuple[Page, dict[str, list[int]]]) -> tuple[int, float]:
        page, found = entry
        in_title = _places(page.title, terms)
        counts = {term: len(found[term]) + 5 * len(in_title[term]) for term in terms}
        half = 1 + len(page.text) / 20_000
        return sum(map(bool, counts.values())), sum(rarity[t] * n / (n + half) for t, n in counts.items())

    return [
        SearchResult(title=page.title or page.url, url=page.url, snippet=_snippet(page.text, found))
        for page, found in sorted(zip(pages, places, strict=True), key=score, reverse=True)
    ]


def _places(text: str, terms: list[str]) -> dict[str, list[int]]:
    text = text.lower()
    return {term: list(islice(_word_starts(text, term), 50)) for term in terms}


def _word_starts(text: str, term: str) -> Iterator[int]:
    """Compiling a pattern for each term would cost more than the search."""
    place = -1
    while (place := text.find(term, place + 1)) >= 0:
        if not (place and _INSIDE_WORD.match(text, place - 1)):
            yield place


def _snippet(text: str, found: dict[str, list[int]]) -> str:
    """The passage that holds the most different terms."""
    reach = _SNIPPET_CHARACTERS * 2 // 3

    def terms_near(start: int) -> int:
        return sum(any(start <= place < start + reach for place in places) for places in found.values())

    best = max(sorted(place for places in found.values() for place in places[:20]), key=terms_near, default=0)
    start = text.find(" ", max(best - 60, 0), best) + 1 or best if best > 60 else 0
    return " ".join(text[start : start + _SNIPPET_CHARACTERS].split())
