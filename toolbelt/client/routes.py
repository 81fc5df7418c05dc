"""Ids and paths as parts of a URL."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from toolbelt.errors import BadRequest


def escaped(text: str) -> str:
    """One part of a URL's path. httpx would resolve `.` and `..`."""
    return quote(text, safe="", errors="surrogateescape").replace(".", "%2E")


def route(template: str, *ids: str) -> str:
    """The server decodes `%2F` before it routes, so such an id would name something else."""
    for id in ids:
        if not id or "/" in id:
            raise BadRequest(f"{id!r} cannot be an id here: it is empty or has a '/'")
    return template.format(*map(escaped, ids))


def workspace_route(options: Mapping[str, Any]) -> str:
    return route("/api/v1/workspaces/{}", options.get("workspace_id", "default"))
