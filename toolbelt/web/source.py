"""The provider that searches go to, with its endpoint and key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import AliasChoices, Field

from toolbelt.errors import ToolError
from toolbelt.settings import Section
from toolbelt.tools.call import Call
from toolbelt.web.providers import PROVIDERS, Provider
from toolbelt.web.web import MAX_RESULTS, Refusal, SearchResult

_MAX_SNIPPET_CHARACTERS = 2000


class SearchSettings(Section):
    """Web search."""

    search_provider: str | None = None
    """`tavily`, `perplexity`, `brave`, `searxng`, `duckduckgo` or `bing`. Else the first one set up."""
    search_url: str | None = None
    """Replaces the provider's endpoint. With no path, the provider's usual path is added."""
    search_cache_seconds: float = 3600
    """How long `cached` searches may reuse an answer."""
    search_index_days: float = 30
    """How long a fetched page or converted document stays in its user's `indexed` search."""
    tavily_api_key: str | None = Field(None, validation_alias="TAVILY_API_KEY", repr=False)
    """The key for Tavily."""
    perplexity_api_key: str | None = Field(None, validation_alias="PERPLEXITY_API_KEY", repr=False)
    """The key for Perplexity."""
    brave_api_key: str | None = Field(
        None, validation_alias=AliasChoices("BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY"), repr=False
    )
    """The key for Brave Search."""
    bing_api_key: str | None = Field(None, validation_alias="BING_SEARCH_API_KEY", repr=False)
    """The key for a service that speaks Bing Web Search v7."""
    searxng_url: str | None = Field(None, validation_alias="SEARXNG_URL")
    """The address of a SearXNG instance."""


@dataclass(frozen=True)
class Source:
    provider: Provider
    url: str
    key: str = field(repr=False)

    @classmethod
    def choose(
        cls, settings: SearchSettings, name: str | None = None, api_keys: Mapping[str, str] | None = None
    ) -> "Source":
        """Bing is retired, so it is used only when named."""
        keys = {each: getattr(settings, f"{each}_api_key", None) for each in PROVIDERS} | dict(api_keys or {})
        set_up = [each for each in PROVIDERS if keys[each] and each != "bing"]
        set_up.append("searxng" if settings.searxng_url else "duckduckgo")
        name = (name or settings.search_provider or set_up[0]).strip().lower()
        if not (provider := PROVIDERS.get(name)):
            raise _not_set_up(f"'{name}' is not a search provider. Choose from {', '.join(PROVIDERS)}")
        if provider.key_variable and not keys[name]:
            raise _not_set_up(f"Searching with {provider.name} needs {provider.key_variable}", provider.note)
        if not (url := settings.search_url or provider.origin or settings.searxng_url):
            raise _not_set_up(f"Searching with {provider.name} needs SEARXNG_URL")
        if not urlsplit(url).path.strip("/") or not (settings.search_url or url.endswith(provider.path)):
            url = url.rstrip("/") + provider.path
        return cls(provider, url, (keys[name] or "").strip())

    async def ask(self, call: Call, query: str) -> list[SearchResult]:
        """Always for the most results, so that the cached answer serves any limit."""
        provider = self.provider
        try:
            reply = await call.backends.fetch(call, provider.ask(self.url, self.key, query))
        except ToolError as error:
            error.message = _sentences(error.message, provider.note)
            raise
        found = provider.results(reply)
        if isinstance(found, Refusal):
            # The reply is not quoted, since providers echo keys.
            code, reason = found.value
            reason = reason.format(status=reply.status, key_variable=provider.key_variable or "its address")
            message = _sentences(f"{provider.name} {reason}", provider.note)
            raise ToolError(code, message, details={"status": reply.status})
        return [
            SearchResult(title=_tidy(each.title), url=each.url, snippet=_tidy(each.snippet))
            for each in found[:MAX_RESULTS]
        ]


def _tidy(text: str) -> str:
    return " ".join(text.split())[:_MAX_SNIPPET_CHARACTERS].encode(errors="replace").decode()


def _sentences(*sentences: str) -> str:
    return ". ".join(filter(None, sentences))


def _not_set_up(*sentences: str) -> ToolError:
    return ToolError("search_not_configured", _sentences(*sentences))
