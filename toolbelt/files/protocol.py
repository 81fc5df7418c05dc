"""The files of one workspace, wherever they are."""

from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any, Protocol

from toolbelt.tools.call import Call


class Files(Protocol):
    """Paths are as the caller wrote them. Each method puts the real path to `call.gate` before any I/O.

    Failures are `ToolError`s.
    """

    def read(self, call: Call, path: str, limit_bytes: int | None = None) -> AsyncGenerator[bytes, None]:
        """The bytes of a regular file. One larger than the limit is refused before its first byte."""

    async def write(self, call: Call, path: str, data: bytes | AsyncIterable[bytes]) -> int:
        """Replace the file with all of `data` or leave it alone, making its folders. Returns the size."""

    async def perform(self, call: Call, operation: str, path: str, **parameters: Any) -> Any:
        """Run one of the operations in `sandbox_images/runner/files`, and return its JSON."""
