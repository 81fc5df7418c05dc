"""Tools that are known but not listed until asked for, and the ranking that finds them."""

import heapq
import math
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, takewhile
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol

from toolbelt.tools.definition import Tool

if TYPE_CHECKING:
    from toolbelt.tools.call import Call

MAX_QUERY_TERMS = 32
_NAME_WEIGHT, _DESCRIPTION_WEIGHT, _ARGUMENT_WEIGHT = 3.0, 1.0, 0.5
_PREFIX_SHARE = 0.5
_MAX_COMPLETIONS = 16

_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|e|y|(?<!s)s)$")
_FILLER = frozenset({"a", "an", "and", "for", "in", "of", "on", "or", "the", "to", "with"})


class Deferred(Protocol):
    async def search(self, call: "Call", query: str, limit: int) -> Sequence[Tool[Any, Any]]:
        """The best matches among the tools that the caller has not activated."""

    async def activate(self, call: "Call", tool_id: str) -> Sequence[Tool[Any, Any]]:
        """Add to the caller's list the tools that this id stands for. Empty if it stands for none."""


class Summarised:
    """A tool that can be indexed without the memory that its schema takes."""

    argument_names: str


class Index:
    """The words of a fixed set of tools."""

    def __init__(self, tools: Iterable[Tool[Any, Any]], like: "Index | None" = None) -> None:
        """Only the tools that differ from those of `like` are read. That index stays as it is."""
        self.tools = {tool.id: tool for tool in tools}
        old_tools, old_postings = (like.tools, like._postings) if like else ({}, {})
        gone = {id for id, tool in old_tools.items() if self.tools.get(id) is not tool}
        changed: dict[str, dict[str, float]] = defaultdict(dict)
        for id, tool in self.tools.items():
            if old_tools.get(id) is not tool:
                for term, weight in _weights(tool).items():
                    changed[term][id] = weight
        for term in old_postings.keys() & changed.keys() | {
            t for id in gone for t in _weights(old_tools[id])
        }:
            kept = {id: weight for id, weight in old_postings[term].items() if id not in gone}
            changed[term] = kept | changed[term]
        self._postings: dict[str, dict[str, float]] = {
            term: found for term, found in (old_postings | changed).items() if found
        }
        self._terms = sorted(self._postings)

    def matches(self, term: str) -> dict[str, float]:
        """How strongly each tool has the term, or a word that starts with it."""
        found: dict[str, float] = {}
        if len(term) >= 3:
            start = bisect_left(self._terms, term)
            nearby = self._terms[start : start + _MAX_COMPLETIONS]
            for word in takewhile(lambda word: word.startswith(term), nearby):
                if word != term:
                    found |= {id: weight * _PREFIX_SHARE for id, weight in self._postings[word].items()}
        return found | self._postings.get(term, {})


def rank(indexes: Sequence[Index], query: str, limit: int, skip: Container[str] = ()) -> list[Tool[Any, Any]]:
    """Rare words count most, names count more than descriptions, and an exact id comes first."""
    total = sum(len(index.tools) for index in indexes)
    scores: dict[str, float] = defaultdict(float)
    for term in islice(dict.fromkeys(_terms(query)), MAX_QUERY_TERMS):
        found: dict[str, float] = {}
        for index in indexes:
            found |= index.matches(term)
        rarity = math.log(1 + (total - len(found) + 0.5) / (len(found) + 0.5))
        for id, weight in found.items():
            scores[id] += rarity * weight
    exact = query.strip()
    if any(exact in index.tools for index in indexes):
        scores[exact] = math.inf
    if exact in ("", "*"):
        scores = {id: 0 for index in indexes for id in index.tools}
    best = heapq.nlargest(limit, (pair for pair in scores.items() if pair[0] not in skip), key=itemgetter(1))
    return [next(index.tools[id] for index in indexes if id in index.tools) for id, _ in best]


def _weights(tool: Tool[Any, Any]) -> dict[str, float]:
    """A word counts once per field, and for less in a long field, so padding wins nothing."""
    if isinstance(tool, Summarised):
        argument_names = tool.argument_names
    else:
        argument_names = " ".join(tool.input_schema.get("properties", ()))
    fields = (
        (tool.id if tool.name == tool.id else f"{tool.id} {tool.name}", _NAME_WEIGHT),
        (tool.description, _DESCRIPTION_WEIGHT),
        (argument_names, _ARGUMENT_WEIGHT),
    )
    weights: dict[str, float] = {}
    for text, weight in fields:
        if terms := set(_terms(text)):
            share = weight / len(terms) ** 0.25
            weights |= dict.fromkeys(terms, share) | {t: weights[t] + share for t in terms & weights.keys()}
    return weights


def _terms(text: str) -> Iterator[str]:
    plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return chain.from_iterable(map(_stems, _WORD.findall(plain)))


@lru_cache(maxsize=2**14)
def _stems(word: str) -> tuple[str, ...]:
    """`GitHub` is found by `github`, and `getWeather` by `weather`."""
    if word.isdigit():
        return (word,)
    parts = dict.fromkeys(part.casefold() for part in (word, *_CAMEL_BOUNDARY.split(word)))
    return tuple(_ENDING.sub("", part) for part in parts if part not in _FILLER)
