"""The service's `StoredFiles`: a row in the database, and the bytes in the blob store."""

import asyncio
import hmac
import re
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing, suppress
from datetime import UTC, datetime

from pydantic import Field

from toolbelt.blobs import blobs
from toolbelt.digest import digest
from toolbelt.errors import Forbidden, OverCap, TooLarge
from toolbelt.identity import Owner
from toolbelt.installation import Installation
from toolbelt.settings import Section
from toolbelt.store import stored_files as store
from toolbelt.store.stored_files import Record
from toolbelt.stored_files import Kind, StoredFile, labelled, missing
from toolbelt.streams import chunks

TRANSIT_SECONDS = 25 * 3600
"""For an unfinished or temporary file. It outlasts the approval that an upload may wait for."""


class StorageSettings(Section):
    """Uploads and artifacts."""

    max_stored_mb: int = Field(102_400, gt=0)
    """The cap on one organisation's uploads, artifacts and snapshots together."""
    max_upload_mb: int = Field(10_240, gt=0)
    """The largest upload, artifact or file transfer."""
    retention_days: float = Field(30, gt=0)
    """How long finished executions, uploads and artifacts are kept."""
    artifact_url_seconds: int = Field(86_400, gt=0)
    """How long an artifact's signed `url` opens without a key."""


class BlobFiles:
    def __init__(self, installation: Installation) -> None:
        self.settings = StorageSettings()
        self._installation = installation
        self._database = installation.database
        self._blobs = installation.part(blobs)

    async def put(
        self,
        owner: Owner,
        kind: Kind,
        name: str,
        data: bytes | AsyncIterable[bytes],
        content_type: str | None = None,
        *,
        key: str | None = None,
        temporary: bool = False,
    ) -> StoredFile:
        name, content_type = labelled(name, content_type)
        row = Record(
            id=secrets.token_hex(16),
            kind=kind.value,
            organization_id=owner.organization_id,
            user_id=owner.user_id,
            key=key and digest(key),
            name=name,
            content_type=content_type,
            expires_at=time.time() + TRANSIT_SECONDS,
        )
        cap_bytes = self.settings.max_stored_mb << 20
        try:
            room_bytes = cap_bytes - await self._database.step(store.begin, row)
            row.size = await self._blobs.put(
                blob_key(row), self._bounded(data, room_bytes), durable=not temporary
            )
            if not temporary:
                row.expires_at = time.time() + self.settings.retention_days * 86_400
            if not await self._database.step(store.complete, row, cap_bytes):
                raise self._over_cap()
        except BaseException:
            # The row is left to expire, which also catches a write that lands after this.
            await asyncio.shield(self._blobs.delete(blob_key(row)))
            raise
        finally:
            if isinstance(data, AsyncGenerator):
                await data.aclose()
        return self._described(row)

    async def find(self, owner: Owner, kind: Kind, key: str) -> StoredFile | None:
        row = await self._database.peek(store.find, owner, kind.value, digest(key))
        return self._described(row) if row else None

    async def describe(self, owner: Owner, kind: Kind, id: str) -> StoredFile:
        return self._described(await self._row(owner, kind, id))

    async def read(
        self, owner: Owner, kind: Kind, id: str, start: int = 0, end: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        row = await self._row(owner, kind, id)
        wanted = range(row.size or 0)[start:end]
        left_bytes = len(wanted)
        if left_bytes:
            with suppress(FileNotFoundError):
                async with aclosing(self._blobs.get(blob_key(row), wanted.start, wanted.stop)) as pieces:
                    async for piece in pieces:
                        left_bytes -= len(piece)
                        yield piece
        if left_bytes:
            raise missing(kind, id)

    async def delete(self, owner: Owner, kind: Kind, id: str) -> None:
        await self._remove([await self._row(owner, kind, id)])

    async def owner_by_signature(self, id: str, expires: str, signature: str) -> Owner:
        """Whose artifact a signed URL opens."""
        if not hmac.compare_digest(digest(signature), digest(self._signature(id, expires))):
            raise Forbidden("The link's signature is not valid")
        if int(expires) < time.time():
            raise Forbidden(f"The link has expired. With a key, GET /api/v1/artifacts/{id} still works")
        row = await self._row(None, Kind.ARTIFACT, id)
        return Owner(row.organization_id, row.user_id)

    async def remove_expired(self) -> None:
        while rows := await self._database.peek(store.expired):
            await self._remove(rows)

    def check_size(self, size: int) -> None:
        if size > self.settings.max_upload_mb << 20:
            raise TooLarge(f"A file may have up to {self.settings.max_upload_mb} MB (TOOLBELT_MAX_UPLOAD_MB)")

    async def _row(self, owner: Owner | None, kind: Kind, id: str) -> Record:
        is_id = re.fullmatch("[0-9a-f]{32}", id)
        row = await self._database.peek(store.get, kind.value, id) if is_id else None
        if not row or (
            owner and (owner.organization_id, owner.user_id) != (row.organization_id, row.user_id)
        ):
            raise missing(kind, id)
        return row

    async def _bounded(
        self, data: bytes | AsyncIterable[bytes], room_bytes: int
    ) -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in chunks(data):
            self.check_size(size := size + len(chunk))
            if size > room_bytes:
                raise self._over_cap()
            yield chunk

    async def _remove(self, rows: list[Record]) -> None:
        from toolbelt.web.service import web

        for row in rows:
            await self._installation.part(web).forget(
                row.organization_id, row.user_id, f"{row.kind}:{row.id}"
            )
        await self._blobs.delete(*map(blob_key, rows))
        await asyncio.gather(*(self._database.step(store.remove, row) for row in rows))

    def _described(self, row: Record) -> StoredFile:
        url = f"{self._installation.public_url}/api/v1/{row.kind}s/{row.id}"
        if row.kind == Kind.ARTIFACT:
            expires = str(int(min(row.expires_at, time.time() + self.settings.artifact_url_seconds)))
            url += f"?expires={expires}&signature={self._signature(row.id, expires)}"
        return StoredFile(
            id=row.id,
            name=row.name,
            content_type=row.content_type,
            size=row.size or 0,
            url=url,
            expires_at=datetime.fromtimestamp(int(row.expires_at), UTC),
        )

    def _signature(self, id: str, expires: str) -> str:
        return self._installation.sign(ascii(("artifact", id, expires)))

    def _over_cap(self) -> OverCap:
        return OverCap(
            f"This would pass the organisation's cap of {self.settings.max_stored_mb} MB of stored files "
            "(TOOLBELT_MAX_STORED_MB). Delete uploads, artifacts or snapshots first"
        )


def blob_key(row: Record) -> str:
    return f"{row.kind}s/{row.id}"
