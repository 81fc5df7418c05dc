"""Which server to call, and with which key. The client, the CLI and `toolbelt mcp` all ask here."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from toolbelt.errors import SetupError
from toolbelt.local.claims import announced_url

DEFAULT_URL = "http://127.0.0.1:8013"


class Server(NamedTuple):
    url: str
    key: str


def find_server(
    url: str | None = None, key: str | None = None, local_key: Literal["operator", "agent"] = "operator"
) -> Server:
    """A key from the data folder goes only to the address that `toolbelt up` announced there."""
    url = (url or os.environ.get("TOOLBELT_URL", "")).strip().rstrip("/")
    key = (key or os.environ.get("TOOLBELT_API_KEY", "")).strip()
    if url and not url.lower().startswith(("http://", "https://")):
        raise SetupError(f"The server's URL must start with http:// or https://, and {url!r} does not.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError("The API key holds a line break or another character that no key has.")
    if url and key:
        return Server(url, key)
    folder = _data_folder()
    local_url = announced_url(folder)
    if key:
        return Server(local_url or DEFAULT_URL, key)
    if url and url != local_url:
        local = f" The local key is sent only to {local_url}." if local_url else ""
        raise SetupError(f"Set TOOLBELT_API_KEY to a key for {url}.{local}")
    if not local_url:
        raise SetupError(
            "No local server is running. Run `toolbelt up`, or set TOOLBELT_URL and TOOLBELT_API_KEY."
        )
    if local_key == "operator" and (key := os.environ.get("TOOLBELT_OPERATOR_KEY", "")):
        return Server(local_url, key)
    with suppress(OSError):
        return Server(local_url, (folder / f"{local_key}.key").read_text().strip())
    raise SetupError(f"Cannot read {local_key}.key in {folder}. Set TOOLBELT_API_KEY.")


def _data_folder() -> Path:
    """`Settings().data_dir`, without the time that pydantic takes to load."""
    if folder := os.environ.get("TOOLBELT_DATA_DIR"):
        return Path(folder)
    import platformdirs

    return platformdirs.user_data_path("toolbelt")
