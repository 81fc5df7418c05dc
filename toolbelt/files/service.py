"""The service's stored files and memory, for `Installation.part`."""

import json
from datetime import UTC, datetime

from toolbelt.errors import OverCap
from toolbelt.files.stored import BlobFiles
from toolbelt.identity import Owner
from toolbelt.installation import Installation
from toolbelt.store import memory as store
from toolbelt.store.database import Database
from toolbelt.tools.native.memory import Entry


class DatabaseMemory:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def read(self, owner: Owner, key: str) -> Entry | None:
        if not (row := await self._database.peek(store.read, owner.workspace_key, json.dumps(key))):
            return None
        return Entry(key=key, value=json.loads(row[0]), updated_at=datetime.fromtimestamp(row[1], UTC))

    async def write(self, owner: Owner, entry: Entry) -> None:
        key, value = json.dumps(entry.key), json.dumps(entry.value)
        updated_at = (entry.updated_at or datetime.now(UTC)).timestamp()
        if not await self._database.step(store.write, owner.workspace_key, key, value, updated_at):
            raise OverCap(
                f"A workspace's memory holds up to {store.MAX_KEYS:,} keys and {store.MAX_BYTES >> 20} MiB. "
                "Delete some keys first"
            )

    async def delete(self, owner: Owner, key: str) -> bool:
        return await self._database.step(store.delete, owner.workspace_key, json.dumps(key))

    async def keys(self, owner: Owner) -> list[str]:
        return [json.loads(key) for key in await self._database.peek(store.keys, owner.workspace_key)]


def stored_files(installation: Installation) -> BlobFiles:
    return BlobFiles(installation)


def memory(installation: Installation) -> DatabaseMemory:
    return DatabaseMemory(installation.database)
