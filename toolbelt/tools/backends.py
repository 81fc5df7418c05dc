"""What a handler may use. The service and the in-process belt each supply these, per call."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from toolbelt.convert.converter import Converter
    from toolbelt.egress.fetch import Fetch
    from toolbelt.files.protocol import Files
    from toolbelt.sandbox.runner import Runner
    from toolbelt.stored_files import StoredFiles
    from toolbelt.tools.deferred import Deferred
    from toolbelt.tools.native.memory import MemoryStore
    from toolbelt.web.web import Web


class Backends(Protocol):
    @property
    def runner(self) -> "Runner":
        """Runs commands and programs in the caller's workspace."""

    @property
    def files(self) -> "Files":
        """The files of the caller's workspace."""

    @property
    def stored_files(self) -> "StoredFiles":
        """Uploads and artifacts."""

    @property
    def store(self) -> "MemoryStore":
        """The values behind `memory`."""

    @property
    def fetch(self) -> "Fetch":
        """HTTP through the egress guard."""

    @property
    def web(self) -> "Web":
        """Search providers, their cache, and the index of what a user has read."""

    @property
    def converter(self) -> "Converter":
        """Parses documents in a sandbox of their organisation's."""

    @property
    def deferred(self) -> "Deferred":
        """The tools behind `tool_search` and `tool_activate`."""
