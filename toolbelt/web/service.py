"""The service's network back ends, for `Installation.part`."""

from typing import TYPE_CHECKING

from toolbelt.egress.guarded import GuardedFetch

if TYPE_CHECKING:
    from toolbelt.installation import Installation


def fetch(installation: "Installation") -> GuardedFetch:
    return GuardedFetch()
