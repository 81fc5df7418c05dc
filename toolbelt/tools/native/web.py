"""`web_search` and `web_fetch`."""

from contextlib import aclosing
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from toolbelt.convert.converter import MAX_DOCUMENT_BYTES, Conversion, Document, Options
from toolbelt.egress.fetch import Request, Response
from toolbelt.egress.hosts import WebUrl, host_of
from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Place, Tool, Touches
from toolbelt.web.source import SearchSettings, Source
from toolbelt.web.web import MAX_RESULTS, Mode, SearchResult


class SearchArguments(Arguments):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    """What to search for."""
    mode: Mode = "live"
    """`live` searches the web. `cached` reuses a recent answer to the same query, if there is one.
    `indexed` searches only the pages and documents that you have already fetched or converted."""
    limit: int = 5
    """How many results to return, from 1 to 10."""


class Search(Tool[SearchArguments, list[SearchResult]]):
    id = "web_search"
    name = "Web Search"
    description = "Search the web and return titles, URLs and snippets. Read a result with web_fetch."
    arguments = SearchArguments
    result = list[SearchResult]

    def place(self, arguments: SearchArguments) -> Place:
        return Place.NETWORK

    def touches(self, arguments: SearchArguments) -> Touches:
        if arguments.mode == "indexed":
            return Touches((Capability.READ,))
        return Touches((Capability.NETWORK,), hosts=self._provider_hosts)

    def repeatable(self, arguments: SearchArguments) -> bool:
        return True

    async def run(self, arguments: SearchArguments, call: Call) -> list[SearchResult]:
        limit = min(max(arguments.limit, 1), MAX_RESULTS)
        return await call.backends.web.search(call, arguments.query, arguments.mode, limit)

    @cached_property
    def _provider_hosts(self) -> tuple[str, ...]:
        """A provider that is not set up is reported by the run, which also judges the host again."""
        try:
            return (host_of(Source.choose(SearchSettings()).url),)
        except ToolError:
            return ()


class FetchArguments(Arguments):
    url: WebUrl
    """An http:// or https:// address."""
    offset: int = Field(0, ge=0)
    """The character to start from: the `next_offset` of a truncated result."""
    max_chars: int = Field(50_000, ge=1, le=1_000_000)
    """The most characters to return."""


class Fetched(BaseModel):
    url: str
    status: int
    content_type: str = Field(serialization_alias="contentType")
    title: str | None
    text: str
    truncated: bool
    next_offset: int | None = Field(exclude_if=lambda offset: offset is None)
    warnings: list[str] = Field(exclude_if=lambda warnings: not warnings)


class FetchPage(Tool[FetchArguments, Fetched]):
    id = "web_fetch"
    name = "Web Fetch"
    description = (
        "Fetch a web page, PDF or other document and return its readable text, without scripts, styles "
        "or navigation. When the result is truncated, call again with its next_offset as offset."
    )
    arguments = FetchArguments
    result = Fetched

    def place(self, arguments: FetchArguments) -> Place:
        return Place.NETWORK

    def touches(self, arguments: FetchArguments) -> Touches:
        return Touches((Capability.NETWORK,), hosts=(host_of(arguments.url),))

    def repeatable(self, arguments: FetchArguments) -> bool:
        return True

    async def run(self, arguments: FetchArguments, call: Call) -> Fetched:
        accept = {"Accept": "text/html, application/xhtml+xml, */*;q=0.8"}
        request = Request(arguments.url, headers=accept, max_bytes=MAX_DOCUMENT_BYTES, stream=True)
        async with aclosing(await call.backends.fetch(call, request)) as reply:
            url = reply.url or arguments.url
            page = await _read(call, reply, url)
        text, warnings = page.markdown, page.warnings
        start, end = arguments.offset, arguments.offset + arguments.max_chars
        if reply.status >= 300:
            warnings = [f"The server answered HTTP {reply.status}, so this is not the page.", *warnings]
        elif start > len(text):
            raise InvalidArguments(
                f"The offset is past the end of the text, which has {len(text)} characters"
            )
        elif text and not start:
            await call.backends.web.remember(call, url, page.title or "", text)
        return Fetched(
            url=url,
            status=reply.status,
            content_type=reply.headers.get("content-type", ""),
            title=page.title,
            text=text[start:end],
            truncated=end < len(text),
            next_offset=end if end < len(text) else None,
            warnings=warnings,
        )


async def _read(call: Call, reply: Response, url: str) -> Conversion:
    try:
        return await call.backends.converter.convert(
            call, Document.fetched(reply, url), Options(readable=True)
        )
    except ToolError as error:
        if error.code != "document_empty":
            raise
        return Conversion("", None, "text", [error.message])


TOOLS = [Search(), FetchPage()]
