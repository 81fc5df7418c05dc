"""Whole tables in and out, in a form that is the same for both databases and for any schema version."""

import itertools
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy
from sqlmodel import Session, col, delete, select, update

from toolbelt.store import lifecycle
from toolbelt.store.executions import ExecutionRow
from toolbelt.store.schema import InstallationRow
from toolbelt.store.snapshots import SnapshotRow
from toolbelt.store.stored_files import StoredFileRow
from toolbelt.store.workers import WorkerRow
from toolbelt.store.workspaces import WorkspaceRow
from toolbelt.tools.call import Outcome

BATCH_ROWS = 100

_UNFINISHED = Outcome(
    error="This call had not ended when the backup was made. It may have run since, so it was not run again",
    error_code="worker_lost",
)


def tables(session: Session) -> list[sqlalchemy.Table]:
    """As they are in the database, each after those it refers to."""
    found = sqlalchemy.MetaData()
    found.reflect(session.connection())
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def rows(session: Session, table: sqlalchemy.Table) -> Iterator[dict[str, Any]]:
    query = table.select().execution_options(yield_per=BATCH_ROWS)
    return ({str(k): v for k, v in row.items()} for row in session.connection().execute(query).mappings())


def load(session: Session, table: sqlalchemy.Table, source: Iterable[dict[str, Any]]) -> None:
    connection, remaining = session.connection(), iter(source)
    while batch := list(itertools.islice(remaining, BATCH_ROWS)):
        connection.execute(table.insert(), batch)
    if connection.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
        sequence = sqlalchemy.func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(sqlalchemy.select(sqlalchemy.func.setval(sequence, sqlalchemy.func.max(serial))))


def unsaved_workspaces(session: Session) -> list[WorkspaceRow]:
    return list(session.exec(select(WorkspaceRow).filter_by(unsaved=True)))


def whole_blobs(session: Session) -> tuple[list[StoredFileRow], list[str]]:
    """The uploads and artifacts, and the ids of the snapshots, whose bytes are all stored."""
    files = select(StoredFileRow).where(col(StoredFileRow.size).is_not(None))
    saves = select(SnapshotRow.id).where(col(SnapshotRow.size_bytes).is_not(None))
    return list(session.exec(files)), list(session.exec(saves))


def detach(session: Session) -> InstallationRow:
    """Make a restored copy an installation of its own, which can run beside the original and harm nothing."""
    session.exec(delete(WorkerRow))
    session.exec(delete(SnapshotRow).where(col(SnapshotRow.size_bytes).is_(None)))
    nowhere = dict.fromkeys(["worker_id", "engine_id", "volume", "saved_marker"])
    notice = "The workspace was restored from a backup. Later files and all its processes are gone."
    session.exec(update(WorkspaceRow).values(**nowhere, unsaved=False, shell_directories="{}", notice=notice))
    for execution in session.exec(select(ExecutionRow).filter_by(finished_at=None)).all():
        lifecycle.end(session, execution, _UNFINISHED)
    row = session.get_one(InstallationRow, 1)
    row.id = secrets.token_hex(6)
    return row
