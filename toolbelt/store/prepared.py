"""SQL that is the same text on both databases, run on the driver's cursor with nothing compiled per call."""

import re
from typing import Any

import sqlalchemy
from sqlmodel import Session

from toolbelt.errors import Unavailable
from toolbelt.store.batch import UNREACHABLE, Link

Connection = Link | Session


class Prepared:
    def __init__(self, sql: str) -> None:
        """Parameters are written `:name`."""
        self._sql = {"sqlite": sql, "postgresql": re.sub(r":(\w+)", r"%(\1)s", sql)}

    def __call__(self, connection: Connection, **parameters: Any) -> list[tuple[Any, ...]]:
        if isinstance(connection, Link):
            return self._rows(connection.cursor, connection.dialect, parameters)
        connection.flush()
        current = connection.connection()
        try:
            return self._rows(current.connection.cursor(), current.dialect, parameters)
        except current.dialect.loaded_dbapi.OperationalError as error:
            raise Unavailable(UNREACHABLE) from error

    def _rows(self, cursor: Any, dialect: sqlalchemy.Dialect, parameters: dict[str, Any]) -> list[Any]:
        cursor.execute(self._sql[dialect.name], parameters)
        rows: list[Any] = cursor.fetchall() if cursor.description else []
        return rows
