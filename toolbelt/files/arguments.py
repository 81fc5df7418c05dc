"""Argument types that the file tools share."""

import base64
import re
from typing import Annotated

from pydantic import AfterValidator, Field

MAX_PATH_CHARACTERS = 4096


def _usable(path: str) -> str:
    if "\0" in path:
        raise ValueError("a path cannot hold a NUL character")
    return re.sub("^~(?=/|$)", "/workspace", path)


FilePath = Annotated[str, Field(min_length=1, max_length=MAX_PATH_CHARACTERS), AfterValidator(_usable)]
Text = Annotated[str, Field(min_length=0)]
"""Any constraint makes pydantic refuse half of a surrogate pair, which no file can hold."""


def from_base64(text: str) -> bytes:
    """Takes the line breaks that `base64` prints. Any other stray character raises `ValueError`."""
    return base64.b64decode(text.encode().translate(None, b" \r\n"), validate=True)
