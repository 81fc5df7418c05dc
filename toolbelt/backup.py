"""A whole installation in one ZIP file, which restores onto either database and either blob store.

manifest.json        the format, the schema version, and any generated keys
tables/<name>.jsonl  one row a line
files/<key>          uploads and artifacts
snapshots/<id>       saves and snapshots of workspaces
"""

import asyncio
import json
import os
import tempfile
import time
import zipfile
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from pydantic import BaseModel, ValidationError
from sqlmodel import Session

from toolbelt import credentials
from toolbelt.blobs import Blobs, blobs
from toolbelt.errors import SetupError, ToolError
from toolbelt.files.stored import blob_key
from toolbelt.gateway import Gateway
from toolbelt.installation import Installation, identify
from toolbelt.queue.notices import Notices, Topic
from toolbelt.saves import Saves, snapshot_folder
from toolbelt.settings import Settings
from toolbelt.store import dump, schema, workers
from toolbelt.store.database import Database
from toolbelt.store.workspaces import WorkspaceRow
from toolbelt.streams import CHUNK_BYTES

FORMAT = 1
ATTEMPTS = 5
SAVE_SECONDS = 1800
SAVES_AT_ONCE = 8

Reader = Callable[[], AsyncGenerator[bytes, None]]


class Manifest(BaseModel):
    format: int
    schema_version: str
    created_at: float
    key_files: dict[str, str]
    """Keys that were generated in the data folder. Keys given as settings are never included."""


async def save_workspaces(installation: Installation) -> list[str]:
    """Have workers save what changed. Returns the workspaces that they could not."""
    unsaved = await installation.database.read(dump.unsaved_workspaces)
    attended = any(worker.engine_id for worker in await installation.database.read(workers.alive))
    installation.part(Notices).listen(Topic.CHANGED)
    turns = asyncio.Semaphore(SAVES_AT_ONCE)

    async def saved(row: WorkspaceRow) -> bool:
        async with turns:
            return (
                attended
                and (
                    await installation.part(Gateway).maintain(row.owner, "workspace.save", SAVE_SECONDS)
                ).success
            )

    results = await asyncio.gather(*map(saved, unsaved))
    failed = [row for row, ok in zip(unsaved, results, strict=True) if not ok]
    return [f"{row.organization_id}/{row.user_id}/{row.workspace_id}" for row in failed]


async def back_up(installation: Installation, path: Path) -> None:
    """The file appears whole or not at all, readable only by its owner."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            await _write(installation, archive, path.parent)
        draft.flush()
        os.fsync(draft)
        os.link(draft.name, path)


async def _write(installation: Installation, archive: zipfile.ZipFile, scratch: Path) -> None:
    """A running service may delete a blob that the rows name. Then the rows are read again."""
    copied: set[str] = set()
    for _ in range(ATTEMPTS):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            wanted = _dump(installation, Path(folder))
            missing = [
                name for name in wanted.keys() - copied if not await _copy(wanted[name], archive, name)
            ]
            copied |= wanted.keys() - missing
            if not missing:
                for table in Path(folder).iterdir():
                    archive.write(table, f"tables/{table.name}", zipfile.ZIP_DEFLATED, 1)
                break
    else:
        raise SetupError(f"{missing[0]} is not in the blob store. Use the service's own TOOLBELT_BLOB_URL.")
    keys = credentials.generated(installation.settings)
    manifest = Manifest(format=FORMAT, schema_version=schema.HEAD, created_at=time.time(), key_files=keys)
    archive.writestr("manifest.json", manifest.model_dump_json())


def _dump(installation: Installation, folder: Path) -> dict[str, Reader]:
    with installation.database.transaction(write=False, long=True) as session:
        for table in dump.tables(session):
            with (folder / f"{table.name}.jsonl").open("w") as file:
                file.writelines(json.dumps(row) + "\n" for row in dump.rows(session, table))
        files, saves = dump.whole_blobs(session)
    store, saved = installation.part(blobs), installation.part(Saves)
    wanted: dict[str, Reader] = {f"files/{key}": partial(store.get, key) for key in map(blob_key, files)}
    return wanted | {f"snapshots/{save_id}": partial(saved.read, save_id) for save_id in saves}


async def _copy(read: Reader, archive: zipfile.ZipFile, name: str) -> bool:
    pieces = read()
    try:
        first = await anext(pieces, b"")
    except (FileNotFoundError, ToolError):
        return False
    with archive.open(name, "w", force_zip64=True) as member:
        member.write(first)
        async for piece in pieces:
            member.write(piece)
    return True


async def restore(settings: Settings, path: Path) -> None:
    """All or nothing: the rows are committed last, and only into a database that has no installation."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read("manifest.json"))
            if manifest.format > FORMAT or manifest.schema_version > schema.HEAD:
                raise SetupError(f"{path} was made by a newer release. Upgrade Toolbelt.")
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = Database(settings)
            try:
                with database.transaction(long=True) as session:
                    await _load(session, settings, archive, manifest)
            finally:
                database.close()
    except (zipfile.BadZipFile, KeyError, ValidationError) as error:
        raise SetupError(f"{path} is not a whole Toolbelt backup: {error}") from None


async def _load(session: Session, settings: Settings, archive: zipfile.ZipFile, manifest: Manifest) -> None:
    with suppress(StopIteration):
        used = next(table for table in dump.tables(session) if next(dump.rows(session, table), None))
        raise SetupError(
            f"This database is in use (its table {used.name} has rows). "
            "Restore into a new TOOLBELT_DATA_DIR or an empty TOOLBELT_DATABASE_URL."
        )
    schema.upgrade(session, manifest.schema_version)
    for table in dump.tables(session):
        with archive.open(f"tables/{table.name}.jsonl") as lines:
            dump.load(session, table, map(json.loads, lines))
    schema.upgrade(session, "head")
    installation_id = dump.detach(session).id
    identify(session, credentials.load(settings, manifest.key_files), new_operator_key=True)
    store = Blobs(settings.blob_url or settings.data_dir / "blobs")
    for name in archive.namelist():
        folder, _, key = name.partition("/")
        if folder in ("files", "snapshots"):
            with archive.open(name) as member:
                await store.put(
                    key if folder == "files" else snapshot_folder(installation_id) + key, _pieces(member)
                )


async def _pieces(member: IO[bytes]) -> AsyncIterator[bytes]:
    while piece := member.read(CHUNK_BYTES):
        yield piece
