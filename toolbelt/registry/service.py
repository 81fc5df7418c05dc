"""The registry as parts of an installation."""

from typing import TYPE_CHECKING

from toolbelt.registry.catalog import Catalog
from toolbelt.tools.deferred import Deferred

if TYPE_CHECKING:
    from toolbelt.installation import Installation


def catalog(installation: "Installation") -> Catalog:
    return Catalog(installation)


def deferred(installation: "Installation") -> Deferred:
    return installation.part(catalog)
