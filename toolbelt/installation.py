"""What one API or worker process shares among all its calls."""

import hashlib
import hmac
import secrets
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from cryptography.fernet import InvalidToken
from sqlmodel import Session

from toolbelt import credentials
from toolbelt.credentials import Credentials
from toolbelt.errors import SetupError, Unavailable
from toolbelt.settings import Settings
from toolbelt.store import schema
from toolbelt.store.database import Database, upsert
from toolbelt.store.schema import InstallationRow

if TYPE_CHECKING:
    from toolbelt.sandbox.containers import Containers

T = TypeVar("T")

URL_SECONDS = 5
"""How long a worker remembers the API's address."""


class Installation:
    def __init__(
        self,
        settings: Settings,
        listening_url: str | None = None,
        *,
        migrate: bool = False,
        new_operator_key: bool = False,
    ) -> None:
        """Refuses a database whose schema or keys are not this process's. SQLite is always migrated."""
        self.settings = settings
        self._url = settings.public_url or listening_url
        self._api_url = "", 0.0
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        keys = credentials.load(settings)
        self.operator_key, self.cipher = keys.operator_key, keys.cipher
        self.database = Database(settings)
        try:
            (schema.migrate if migrate or self.database.is_sqlite else schema.check)(self.database)
            with self.database.transaction() as session:
                self.id, self._signing_key = identify(session, keys, new_operator_key)
                if listening_url:
                    session.get_one(InstallationRow, 1).listening_url = listening_url
        except Unavailable as error:
            raise SetupError(
                f"The database (TOOLBELT_DATABASE_URL) does not answer: {error.__cause__}"
            ) from None
        self._parts: dict[Callable[[Installation], Any], Any] = {}

    def part(self, factory: Callable[["Installation"], T]) -> T:
        """The process's one `factory(installation)`, built on first use and closed with the rest."""
        if factory not in self._parts:
            self._parts[factory] = factory(self)
        return cast(T, self._parts[factory])

    @property
    def public_url(self) -> str:
        if self._url:
            return self._url.rstrip("/")
        if (now := time.monotonic()) > self._api_url[1]:
            with self.database.transaction(write=False) as session:
                self._api_url = session.get_one(InstallationRow, 1).listening_url or "", now + URL_SECONDS
        return self._api_url[0]

    def sign(self, text: str) -> str:
        return hmac.new(self._signing_key, text.encode(), hashlib.sha256).hexdigest()

    @cached_property
    def containers(self) -> "Containers":
        from toolbelt.sandbox.containers import Containers
        from toolbelt.sandbox.engine import connect

        return Containers(connect(), self.id)

    async def aclose(self) -> None:
        while self._parts:
            if aclose := getattr(self._parts.popitem()[1], "aclose", None):
                await aclose()
        self.database.close()


def prepare(settings: Settings, *, new_operator_key: bool = False) -> Installation:
    """Make the keys and the database before any other process starts."""
    installation = Installation(settings, migrate=True, new_operator_key=new_operator_key)
    installation.database.close()
    return installation


def identify(session: Session, keys: Credentials, new_operator_key: bool) -> tuple[str, bytes]:
    operator_key_digest = hashlib.sha256(keys.operator_key.encode()).hexdigest()
    new = InstallationRow(
        id=secrets.token_hex(6),
        operator_key_digest=operator_key_digest,
        signing_key=keys.cipher.encrypt(secrets.token_hex(32)),
    )
    session.exec(upsert(session, InstallationRow).values(new.model_dump()).on_conflict_do_nothing())
    row = session.get_one(InstallationRow, 1)
    try:
        signing_key = keys.cipher.decrypt(row.signing_key).encode()
    except InvalidToken:
        raise SetupError(
            "None of TOOLBELT_SECRET_KEYS (or secret.key in the data folder) is this database's key."
        ) from None
    if new_operator_key:
        row.operator_key_digest = operator_key_digest
    if row.operator_key_digest != operator_key_digest:
        raise SetupError(
            "TOOLBELT_OPERATOR_KEY (or operator.key in the data folder) is not this database's. "
            "To replace the operator key, run `toolbelt migrate --new-operator-key` with the new one set."
        )
    return row.id, signing_key
