"""Search, its cache, and the index of what each user has read."""

from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import BaseModel

if TYPE_CHECKING:
    from toolbelt.tools.call import Call

Mode = Literal["cached", "indexed", "live"]


class SearchResult(BaseModel):
    title: str
    url: str
    snippet: str


class Web(Protocol):
    async def search(self, call: "Call", query: str, mode: Mode, limit: int) -> list[SearchResult]: ...

    async def remember(self, call: "Call", url: str, title: str, text: str) -> None:
        """Add a page or document to the caller's `indexed` search, replacing any with the same `url`."""

    async def forget(self, organization_id: str, user_id: str, url: str) -> None:
        """Take it out again, as when its source is deleted."""
