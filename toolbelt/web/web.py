"""Search, its cache, and the index of what each user has read."""

from enum import Enum
from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import BaseModel

if TYPE_CHECKING:
    from toolbelt.tools.call import Call

Mode = Literal["cached", "indexed", "live"]

MAX_RESULTS = 10


class SearchResult(BaseModel):
    title: str
    url: str
    snippet: str


class Refusal(Enum):
    """Why a provider gave no answer, as an error code and the rest of a sentence about the provider."""

    BAD_KEY = "search_bad_key", "rejected the API key. An operator must correct {key_variable}"
    QUOTA = "search_quota", "says that the plan's quota is used up. An operator must raise it"
    RATE_LIMITED = "search_rate_limited", "is limiting the rate of searches. Wait, then try again"
    BLOCKED = "search_blocked", "blocked the search, or was itself blocked. Try again later"
    JSON_OFF = "search_blocked", "does not serve JSON. An operator must add json to its search.formats"
    UNREADABLE = "search_failed", "sent a reply that is not a list of results"
    FAILED = "search_failed", "answered with HTTP {status}"


class Web(Protocol):
    async def search(self, call: "Call", query: str, mode: Mode, limit: int) -> list[SearchResult]: ...

    async def remember(self, call: "Call", url: str, title: str, text: str) -> None:
        """Add a page or document to the caller's `indexed` search, replacing any with the same `url`."""

    async def forget(self, organization_id: str, user_id: str, url: str) -> None:
        """Take out a page whose source has been deleted for good."""
