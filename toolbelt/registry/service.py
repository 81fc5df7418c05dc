"""The registry as parts of an installation."""

from typing import TYPE_CHECKING, Any

from toolbelt.tools.definition import Tool
from toolbelt.tools.native import find_native, native_tools
from toolbelt.tools.scope import Scope

if TYPE_CHECKING:
    from toolbelt.installation import Installation


class Catalog:
    async def resolve(self, scope: Scope, name: str) -> Tool[Any, Any] | None:
        return find_native(name)

    async def listing(self, scope: Scope) -> list[Tool[Any, Any]]:
        return [tool for tool in native_tools().values() if tool.listed]


def catalog(installation: "Installation") -> Catalog:
    return Catalog()
