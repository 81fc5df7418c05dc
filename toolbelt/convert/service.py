"""The service's converter, for `Installation.part`."""

from typing import TYPE_CHECKING

from toolbelt.convert.sandboxed import SandboxedConverter

if TYPE_CHECKING:
    from toolbelt.installation import Installation


def converter(installation: "Installation") -> SandboxedConverter:
    return SandboxedConverter(installation.containers)
