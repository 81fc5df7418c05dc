"""Settings come from `TOOLBELT_*` variables. Each area declares its own `Section` beside its code."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from toolbelt.errors import SetupError


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Section(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TOOLBELT_", env_ignore_empty=True, use_attribute_docstrings=True
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            faults = (
                f"TOOLBELT_{str(f['loc'][0]).upper()}: {f['msg']}" if f["loc"] else f["msg"]
                for f in error.errors()
            )
            raise SetupError("; ".join(faults)) from None
        except SettingsError as error:
            raise SetupError(f"A TOOLBELT_* setting must be JSON: {error}") from None


class Settings(Section):
    """The installation."""

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("toolbelt"))
    """Holds the SQLite database, blobs and generated keys. The user's data folder by default."""
    database_url: str | None = Field(None, pattern=r"^(postgres(ql)?(\+psycopg)?|sqlite)://")
    """A `postgresql://` URL. SQLite in the data folder by default."""
    redis_url: str | None = Field(None, pattern=r"^(rediss?|unix)://")
    """A `redis://` URL. The private Redis that `toolbelt up` starts by default."""
    blob_url: str | None = None
    """An `s3://bucket/prefix` URL. A folder in the data folder by default."""
    operator_key: str | None = None
    """The key that is admin of every organisation. Generated with SQLite, required with PostgreSQL."""
    secret_keys: CommaList = []
    """Encryption keys, newest first. Generated with SQLite, required with PostgreSQL."""
    public_url: str | None = None
    """Where callers reach the API, for links. The listening address by default."""

    @cached_property
    def private_redis_socket(self) -> Path:
        """Kept out of the data folder, whose path may be longer than a socket's can be."""
        digest = hashlib.sha256(bytes(self.data_dir.resolve())).hexdigest()[:12]
        return platformdirs.user_cache_path("toolbelt") / digest / "redis.sock"
