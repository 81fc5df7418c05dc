"""Uploads and artifacts."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from pydantic import BaseModel, Field, ValidationError

from toolbelt.errors import BadRequest, TooLarge
from toolbelt.files.arguments import from_base64
from toolbelt.files.service import stored_files
from toolbelt.files.stored import BlobFiles
from toolbelt.identity import Owner
from toolbelt.stored_files import Kind, StoredFile
from toolbelt.tools.schema import explain
from toolbelt_api.auth import Agent, agent, owner_of
from toolbelt_api.bodies import MAX_BODY_BYTES
from toolbelt_api.downloads import BINARY, Download
from toolbelt_api.multipart import FileField
from toolbelt_api.state import Installed

router = APIRouter(tags=["Files"])

Range = Annotated[str | None, Header()]


class JsonUpload(BaseModel):
    name: str = "file"
    media_type: str | None = Field(None, alias="mediaType")
    data: str = Field(alias="dataBase64")


class Uploaded(StoredFile):
    upload_id: str = Field(serialization_alias="uploadId")


class Deleted(BaseModel):
    id: str
    deleted: bool = True


_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": {"type": "string", "format": "binary"}},
}
_BODIES = {
    "multipart/form-data": {"schema": _FORM},
    "application/json": {"schema": JsonUpload.model_json_schema()},
}
_DOWNLOAD: dict[str, Any] = {"response_class": Response, "responses": {200: BINARY}}


@router.post("/uploads", openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def upload(request: Request, caller: Agent, installation: Installed) -> Uploaded:
    """Store a file for `document_to_markdown` or `file.write`."""
    owner, files = owner_of(caller), installation.part(stored_files)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        field = FileField(request)
        await field.open()
        stored = await files.put(owner, Kind.UPLOAD, field.name, field.content(), field.content_type)
    else:
        stored = await files.put(owner, Kind.UPLOAD, *await _from_json(request))
    return Uploaded(upload_id=stored.id, **dict(stored))


@router.get("/uploads/{id}", **_DOWNLOAD)
async def get_upload(id: str, caller: Agent, installation: Installed, range: Range = None) -> Response:
    return await _download(installation.part(stored_files), owner_of(caller), Kind.UPLOAD, id, range)


@router.get("/artifacts/{id}", **_DOWNLOAD, openapi_extra={"security": [{"bearerAuth": []}, {}]})
async def get_artifact(
    id: str,
    request: Request,
    installation: Installed,
    expires: str = "",
    signature: str = "",
    range: Range = None,
) -> Response:
    """Needs a key, or else the `expires` and `signature` of the artifact's `url`."""
    files = installation.part(stored_files)
    if signature and "authorization" not in request.headers:
        owner = await files.owner_by_signature(id, expires, signature)
    else:
        owner = owner_of(await agent(request))
    return await _download(files, owner, Kind.ARTIFACT, id, range)


@router.delete("/uploads/{id}")
async def delete_upload(id: str, caller: Agent, installation: Installed) -> Deleted:
    await installation.part(stored_files).delete(owner_of(caller), Kind.UPLOAD, id)
    return Deleted(id=id)


@router.delete("/artifacts/{id}")
async def delete_artifact(id: str, caller: Agent, installation: Installed) -> Deleted:
    await installation.part(stored_files).delete(owner_of(caller), Kind.ARTIFACT, id)
    return Deleted(id=id)


async def _download(files: BlobFiles, owner: Owner, kind: Kind, id: str, range: str | None) -> Response:
    return Download(files, owner, kind, await files.describe(owner, kind, id), range)


async def _from_json(request: Request) -> tuple[str, bytes, str | None]:
    text = bytearray()
    async for piece in request.stream():
        text += piece
        if len(text) > MAX_BODY_BYTES:
            raise TooLarge(f"A JSON upload may have up to {MAX_BODY_BYTES >> 20} MiB. Send it as multipart")
    try:
        body = JsonUpload.model_validate_json(text)
        return body.name, from_base64(body.data), body.media_type
    except ValidationError as error:
        advice = "Send multipart with a field named 'file', or JSON {name, mediaType, dataBase64}"
        raise BadRequest(f"{explain(error, 'field')}. {advice}") from None
    except ValueError as error:
        raise BadRequest(f"Invalid 'dataBase64' field: {error}") from None
