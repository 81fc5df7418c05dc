"""A workspace's files, uploads and artifacts."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Unpack

import httpx

from toolbelt.client.calls import Calls, result_of
from toolbelt.client.connection import TRANSFER_SECONDS, log, parsed
from toolbelt.client.options import CallOptions, WorkspaceOptions
from toolbelt.client.records import FileEntry, Json, StoredFile
from toolbelt.client.routes import escaped, route, workspace_route
from toolbelt.client.wire import FileBody
from toolbelt.errors import BadRequest, TooLarge

LocalPath = str | os.PathLike[str]

_ARTIFACT = "/api/v1/artifacts/{}"


class Files(Calls):
    async def write_file(self, path: str, content: str | bytes, **options: Unpack[WorkspaceOptions]) -> None:
        """Replace a workspace file, making its folders. Text is written as UTF-8."""
        await self._put(path, io.BytesIO(content.encode() if isinstance(content, str) else content), options)

    async def read_file(self, path: str, **options: Unpack[WorkspaceOptions]) -> bytes:
        await self._get(path, content := io.BytesIO(), options)
        return content.getvalue()

    async def put_file(
        self, source: LocalPath, path: str | None = None, **options: Unpack[WorkspaceOptions]
    ) -> None:
        """Stream a local file into the workspace, by default under its own name."""
        with _reading(source) as file:
            await self._put(path or Path(source).name, file, options)

    async def get_file(self, path: str, target: LocalPath, **options: Unpack[WorkspaceOptions]) -> None:
        """Stream a workspace file to a local one, which is replaced only when all of it has arrived."""
        with replacing(target) as file:
            await self._get(path, file, options)

    async def list_files(self, path: str = ".", **options: Unpack[CallOptions]) -> list[FileEntry]:
        listing = result_of(await self.execute("file.list", {"path": path}, **options))
        if listing["truncated"]:
            raise TooLarge(
                f"{path!r} has over {len(listing['entries']):,} entries. Use bash to list or pack it"
            )
        return [FileEntry.of(entry) for entry in listing["entries"]]

    async def remove_file(self, path: str, **options: Unpack[CallOptions]) -> None:
        result_of(await self.execute("file.remove", {"path": path}, **options))

    async def upload(self, source: LocalPath | bytes, name: str | None = None) -> StoredFile:
        """Store a file outside any workspace, for tools that take an `uploadId`."""
        name = name or ("file" if isinstance(source, bytes) else Path(source).name)
        with io.BytesIO(source) if isinstance(source, bytes) else _reading(source) as file:
            files = {"file": (name.encode(errors="replace").decode(), file)}
            return StoredFile.of(await self._connection.json("POST", "/api/v1/uploads", files=files))

    async def delete_upload(self, upload_id: str) -> None:
        await self._connection.json("DELETE", route("/api/v1/uploads/{}", upload_id))

    async def read_artifact(self, artifact_id: str) -> bytes:
        return (await self._artifact(artifact_id)).content

    async def get_artifact(self, artifact_id: str, target: LocalPath) -> None:
        with replacing(target) as file:
            await self._artifact(artifact_id, file)

    async def delete_artifact(self, artifact_id: str) -> None:
        await self._connection.json("DELETE", route(_ARTIFACT, artifact_id))

    async def _artifact(self, artifact_id: str, into: BinaryIO | None = None) -> httpx.Response:
        return await self._connection.send(
            self._connection.prepare("GET", route(_ARTIFACT, artifact_id)), into=into
        )

    async def _put(self, path: str, file: BinaryIO, options: WorkspaceOptions) -> None:
        await self._transfer("PUT", path, self._chosen(options, WorkspaceOptions), FileBody(file))

    async def _get(self, path: str, into: BinaryIO, options: WorkspaceOptions) -> None:
        if approved := await self._transfer("GET", path, self._chosen(options, WorkspaceOptions), into=into):
            await self._artifact(approved["artifact"]["id"], into)
            await self.delete_artifact(approved["artifact"]["id"])

    async def _transfer(
        self, method: str, path: str, chosen: Json, body: FileBody | None = None, into: BinaryIO | None = None
    ) -> Any:
        """The execution's result if it had to be approved first, and otherwise None."""
        address = f"{workspace_route(chosen)}/files/{escaped(path)}"
        request = self._connection.prepare(method, address, body, silence_seconds=TRANSFER_SECONDS)
        response = await self._connection.send(request, into=into)
        if response.status_code == httpx.codes.ACCEPTED:
            return result_of(await self._approved(parsed(response), chosen))
        if notice := response.headers.get("x-toolbelt-notice"):
            log.warning("%s", notice)
        return None


@contextmanager
def replacing(target: LocalPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `target` if the block succeeds, and otherwise leaves no trace."""
    path = Path(target).resolve()
    if path.exists() and not path.is_file():
        raise BadRequest(f"{os.fspath(target)!r} is not a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".toolbelt-{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _reading(source: LocalPath) -> BinaryIO:
    """A retry sends the file again, which a pipe cannot do."""
    if not stat.S_ISREG(Path(source).stat().st_mode):
        raise BadRequest(f"{os.fspath(source)!r} is not a regular file")
    return Path(source).open("rb")
