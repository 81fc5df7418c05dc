"""The operator key and the encryption keys: configured, or generated once in the data folder."""

import base64
import hashlib
import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet

from toolbelt.errors import SetupError
from toolbelt.settings import Settings

MIN_KEY_CHARACTERS = 16
OPERATOR_KEY_FILE = "operator.key"
SECRET_KEY_FILE = "secret.key"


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


def load(settings: Settings, restored: Mapping[str, str] | None = None) -> Credentials:
    """`restored` has the key files of a backup, to use in place of new keys."""
    restored = restored or {}
    shared_database = not (settings.database_url or "sqlite").startswith("sqlite")
    if shared_database and not (settings.operator_key and settings.secret_keys):
        source = (
            "The original's are the key_files in the backup's manifest.json."
            if restored
            else "`openssl rand -hex 32` makes a good value for each."
        )
        raise SetupError(
            "With PostgreSQL, give every process the same TOOLBELT_OPERATOR_KEY and TOOLBELT_SECRET_KEYS. "
            + source
        )

    def kept(name: str, prefix: str = "") -> str:
        return _kept(settings.data_dir / name, restored.get(name) or prefix + secrets.token_hex(32))

    operator_key = settings.operator_key or kept(OPERATOR_KEY_FILE, "tb_")
    secret_keys = settings.secret_keys or kept(SECRET_KEY_FILE).split()
    if min(len(key) for key in [operator_key, *secret_keys]) < MIN_KEY_CHARACTERS:
        raise SetupError(
            f"TOOLBELT_OPERATOR_KEY and each of TOOLBELT_SECRET_KEYS need {MIN_KEY_CHARACTERS}+ characters."
        )
    return Credentials(operator_key, Cipher(secret_keys))


def generated(settings: Settings) -> dict[str, str]:
    """The key files in use, by name."""
    configured = {OPERATOR_KEY_FILE: settings.operator_key, SECRET_KEY_FILE: settings.secret_keys}
    return {
        name: (settings.data_dir / name).read_text().strip() for name, key in configured.items() if not key
    }


def _kept(path: Path, new: str) -> str:
    """The file appears whole and with mode 0600, and only the first of several processes writes it."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(new, file=draft, flush=True)
            os.fsync(draft)
            os.link(draft.name, path)
    return path.read_text().strip()
