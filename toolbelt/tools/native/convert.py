"""`document_to_markdown` and `url_to_markdown`."""

from contextlib import aclosing, suppress
from pathlib import PurePosixPath
from typing import Literal, Self

import webencodings
from pydantic import BaseModel, Field, field_validator, model_validator

from toolbelt.convert.converter import MAX_DOCUMENT_BYTES, Document, Options, check_size
from toolbelt.convert.paging import Page, convert_page, kept_page, key_of
from toolbelt.egress.fetch import Request
from toolbelt.egress.hosts import WebUrl, host_of
from toolbelt.errors import NotFound, ToolError
from toolbelt.files.arguments import FilePath
from toolbelt.sandbox.sandbox import validated
from toolbelt.stored_files import Kind
from toolbelt.tools.call import Call, Handoff
from toolbelt.tools.definition import Arguments, Capability, Place, Tool, Touches

_FORMATS = (
    "Reads PDF, Word, PowerPoint, Excel, OpenDocument, RTF, EPUB, HTML, CSV, text, JSON, notebooks, e-mail "
    "and, by OCR, scans and images. 'warnings' names anything left out. When the result is truncated, call "
    "again with its next_offset as offset."
)


class ConvertArguments(Arguments):
    offset: int = Field(0, ge=0)
    """The character to start from: the `next_offset` of a truncated result."""
    ocr: Literal["auto", "off"] = "auto"
    """`off` skips scanned pages instead of reading them."""
    language: str = Field("eng", pattern=r"^[A-Za-z_]+(\+[A-Za-z_]+)*$", max_length=100)
    """The language of scanned text as Tesseract's code, such as `deu`, `chi_sim` or `eng+fra`."""
    encoding: str | None = Field(None, max_length=40)
    """The encoding of a text file, such as `windows-1252`, if the detected one is wrong."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        if known := webencodings.lookup(encoding):
            return known.name
        raise ValueError("name an encoding as a web page would, such as utf-8, windows-1252 or shift_jis")

    @property
    def options(self) -> Options:
        return Options(ocr=self.ocr == "auto", language=self.language)

    def key(self, *source: str) -> str:
        return key_of(source, self.ocr, self.language, self.encoding)


class DocumentArguments(ConvertArguments):
    upload_id: str | None = Field(None, alias="uploadId", min_length=1)
    """A file sent to POST /api/v1/uploads."""
    artifact_id: str | None = Field(None, alias="artifactId", min_length=1)
    """A file that a tool made."""
    path: FilePath | None = None
    """A file in the workspace."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = sum(source is not None for source in (self.upload_id, self.artifact_id, self.path))
        if not given:
            raise ValueError("Missing 'uploadId', 'artifactId' or 'path' argument")
        if given > 1:
            raise ValueError("Give only one of 'uploadId', 'artifactId' and 'path'")
        return self


class _Status(BaseModel):
    path: str
    size: int
    version: str


class _Staged(BaseModel):
    """A workspace file, copied to where any converter can read it."""

    artifact_id: str
    address: str
    key: str


class DocumentToMarkdown(Tool[DocumentArguments, Page]):
    id = "document_to_markdown"
    name = "Document to Markdown"
    description = f"Convert an upload, an artifact or a workspace file to Markdown. {_FORMATS}"
    arguments = DocumentArguments
    result = Page
    default_timeout_seconds = 600

    def place(self, arguments: DocumentArguments) -> Place:
        return Place.SANDBOX if arguments.path else Place.CONVERT

    def touches(self, arguments: DocumentArguments) -> Touches:
        return Touches((Capability.READ,), paths=(arguments.path,) if arguments.path else ())

    def repeatable(self, arguments: DocumentArguments) -> bool:
        return True

    async def run(self, arguments: DocumentArguments, call: Call) -> Page:
        if call.staged:
            return await _convert_staged(call, arguments, _Staged.model_validate_json(call.staged))
        if arguments.path:
            return await _stage(call, arguments, arguments.path)
        kind = Kind.UPLOAD if arguments.upload_id else Kind.ARTIFACT
        id = arguments.upload_id or arguments.artifact_id or ""
        return await _convert_stored(call, arguments, kind, id, f"{kind}:{id}", arguments.key(kind, id))


async def _stage(call: Call, arguments: DocumentArguments, path: str) -> Page:
    """Hands the file on to the `convert` queue, unless this version of it has been converted already."""
    files = call.backends.files
    status = validated(_Status, await files.perform(call, "stat", path))
    check_size(status.size)
    address = f"workspace:{call.owner.workspace_id}:{status.path}"
    key = arguments.key(address, status.version)
    if page := await kept_page(call, key, arguments.offset):
        return page
    async with aclosing(files.read(call, path, MAX_DOCUMENT_BYTES)) as content:
        name = PurePosixPath(status.path).name
        copy = await call.backends.stored_files.put(call.owner, Kind.ARTIFACT, name, content, temporary=True)
    raise Handoff(Place.CONVERT, _Staged(artifact_id=copy.id, address=address, key=key).model_dump_json())


async def _convert_staged(call: Call, arguments: DocumentArguments, staged: _Staged) -> Page:
    """The copy of an interrupted or failed call is left to expire, since the call may be run again."""
    page = await _convert_stored(
        call, arguments, Kind.ARTIFACT, staged.artifact_id, staged.address, staged.key
    )
    with suppress(NotFound):
        await call.backends.stored_files.delete(call.owner, Kind.ARTIFACT, staged.artifact_id)
    return page


async def _convert_stored(
    call: Call, arguments: DocumentArguments, kind: Kind, id: str, address: str, key: str
) -> Page:
    file = await call.backends.stored_files.describe(call.owner, kind, id)
    check_size(file.size)
    if page := await kept_page(call, key, arguments.offset):
        return page
    async with aclosing(call.backends.stored_files.read(call.owner, kind, id)) as content:
        document = Document(content, file.name, file.content_type.partition(";")[0], arguments.encoding)
        return await convert_page(
            call, document, arguments.options, address=address, key=key, offset=arguments.offset
        )


class UrlArguments(ConvertArguments):
    url: WebUrl
    """An http:// or https:// address."""


class UrlToMarkdown(Tool[UrlArguments, Page]):
    id = "url_to_markdown"
    name = "URL to Markdown"
    description = f"Fetch a URL and convert the whole page or document to Markdown. {_FORMATS}"
    arguments = UrlArguments
    result = Page
    default_timeout_seconds = 600

    def place(self, arguments: UrlArguments) -> Place:
        return Place.CONVERT

    def touches(self, arguments: UrlArguments) -> Touches:
        return Touches((Capability.NETWORK,), hosts=(host_of(arguments.url),))

    def repeatable(self, arguments: UrlArguments) -> bool:
        return True

    async def run(self, arguments: UrlArguments, call: Call) -> Page:
        key = arguments.key(arguments.url)
        if page := await kept_page(call, key, arguments.offset):
            await call.gate.check_host(host_of(page.source_url or arguments.url))
            return page
        request = Request(arguments.url, max_bytes=MAX_DOCUMENT_BYTES, stream=True)
        async with aclosing(await call.backends.fetch(call, request)) as reply:
            if reply.status >= 300:
                message = f"The server answered HTTP {reply.status}, so there is no document to convert"
                raise ToolError("http_error", message, details={"status": reply.status})
            url = reply.url or arguments.url
            document = Document.fetched(reply, url, arguments.encoding)
            return await convert_page(
                call, document, arguments.options, address=url, key=key, offset=arguments.offset
            )


TOOLS = [DocumentToMarkdown(), UrlToMarkdown()]
