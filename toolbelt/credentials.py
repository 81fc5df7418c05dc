"""The operator key and the encryption keys: configured, or generated once in the data folder."""

import base64
import hashlib
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet

from toolbelt.errors import SetupError
from toolbelt.settings import Settings

MIN_KEY_CHARACTERS = 16


class Cipher:
    """Encrypts with the first key, and decrypts with any."""

    def __init__(self, keys: list[str]) -> None:
        digests = (hashlib.sha256(key.encode()).digest() for key in keys)
        self._fernet = MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])

    def encrypt(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def decrypt(self, token: str) -> str:
        return self._fernet.decrypt(token).decode()

    def rotate(self, token: str) -> str:
        return self._fernet.rotate(token).decode()


@dataclass(frozen=True, repr=False)
class Credentials:
    operator_key: str
    cipher: Cipher


def load(settings: Settings) -> Credentials:
    shared_database = not (settings.database_url or "sqlite").startswith("sqlite")
    if shared_database and not (settings.operator_key and settings.secret_keys):
        raise SetupError(
            "With PostgreSQL, give every process the same TOOLBELT_OPERATOR_KEY and TOOLBELT_SECRET_KEYS. "
            "`openssl rand -hex 32` makes a good value for each."
        )
    folder = settings.data_dir
    operator_key = settings.operator_key or _kept(folder / "operator.key", lambda: "tb_" + _random())
    secret_keys = settings.secret_keys or _kept(folder / "secret.key", _random).split()
    if min(len(key) for key in [operator_key, *secret_keys]) < MIN_KEY_CHARACTERS:
        raise SetupError(
            f"TOOLBELT_OPERATOR_KEY and each of TOOLBELT_SECRET_KEYS need {MIN_KEY_CHARACTERS} characters or more."
        )
    return Credentials(operator_key, Cipher(secret_keys))


def _random() -> str:
    return secrets.token_hex(32)


def _kept(path: Path, make: Callable[[], str]) -> str:
    """The file appears whole and with mode 0600, and only the first of several processes writes it."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(make(), file=draft, flush=True)
            os.fsync(draft)
            os.link(draft.name, path)
    return path.read_text().strip()
