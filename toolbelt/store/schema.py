"""Migrations, and the row that ties a database to its installation's keys."""

import importlib
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy
from sqlmodel import Field, Session, SQLModel

import toolbelt.store
from toolbelt.errors import SetupError
from toolbelt.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).with_name("migrations")
HEAD = max(path.name.partition("_")[0] for path in [*MIGRATIONS.glob("versions/[0-9]*.py"), Path("0")])
"""Revisions are numbered, so a process can check its schema without loading Alembic."""


class InstallationRow(SQLModel, table=True):
    __tablename__ = "installation"

    singleton: int = Field(default=1, primary_key=True, sa_column_kwargs={"autoincrement": False})
    id: str
    """Labels containers and prefixes Redis keys, so installations can share an engine and a Redis."""
    operator_key_digest: str
    signing_key: str
    """Encrypted, so reading it proves that a process has the right secret keys."""
    listening_url: str | None = None
    """Of the API process that started last, for the links that workers make."""


def metadata() -> sqlalchemy.MetaData:
    """Every table of every store module."""
    for module in pkgutil.iter_modules(toolbelt.store.__path__, "toolbelt.store."):
        importlib.import_module(module.name)
    return SQLModel.metadata


def version(database: Database) -> str | None:
    with database.transaction(write=False) as session:
        connection = session.connection()
        if not sqlalchemy.inspect(connection).has_table("alembic_version"):
            return None
        found: str | None = connection.scalar(sqlalchemy.text("SELECT version_num FROM alembic_version"))
        return found


def alembic_config(connection: sqlalchemy.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    current = version(database)
    if current == HEAD:
        return
    if current and current > HEAD:
        raise _mismatch(current)
    with database.transaction(long=True) as session:
        if not database.is_sqlite:
            session.connection().exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('toolbelt'))")
        upgrade(session, "head")


def upgrade(session: Session, revision: str) -> None:
    from alembic import command

    command.upgrade(alembic_config(session.connection()), revision)


def check(database: Database) -> None:
    if (current := version(database)) != HEAD:
        raise _mismatch(current)


def _mismatch(current: str | None) -> SetupError:
    fix = "Upgrade Toolbelt" if current and current > HEAD else "Run `toolbelt migrate`"
    return SetupError(f"The database has schema {current or 'none'}, and this release needs {HEAD}. {fix}.")
