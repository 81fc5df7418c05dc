"""The service's network back ends, for `Installation.part`."""

from typing import TYPE_CHECKING

from toolbelt.web.database_shelf import DatabaseShelf
from toolbelt.web.search import WebSearch

if TYPE_CHECKING:
    from toolbelt.egress.guarded import GuardedFetch
    from toolbelt.installation import Installation


def fetch(installation: "Installation") -> "GuardedFetch":
    from toolbelt.egress.guarded import GuardedFetch

    return GuardedFetch()


def web(installation: "Installation") -> WebSearch:
    return WebSearch(DatabaseShelf(installation.database))
