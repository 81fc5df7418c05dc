"""`file.read`, `file.write`, `file.list`, `file.exists` and `file.remove`."""

import base64
import posixpath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.files.arguments import FilePath, Text, from_base64
from toolbelt.sandbox.sandbox import validated
from toolbelt.stored_files import Kind, StoredFile
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Tool, Touches

MAX_READ_BYTES = 10 * 1024**2


def _spelled(name: Any) -> Any:
    return name.lower().replace("utf8", "utf-8") if isinstance(name, str) else name


Encoding = Annotated[Literal["utf-8", "base64", "utf-16", "cp1252", "latin-1"], BeforeValidator(_spelled)]


class PathArguments(Arguments):
    path: FilePath
    """Relative to /workspace, or absolute."""


P = TypeVar("P", bound=PathArguments)
R = TypeVar("R")


class FileTool(Tool[P, R]):
    capability = Capability.READ

    def touches(self, arguments: P) -> Touches:
        return Touches((self.capability,), (arguments.path,))

    def repeatable(self, arguments: P) -> bool:
        return self.capability is Capability.READ


class ReadArguments(PathArguments):
    encoding: Encoding = "utf-8"
    """`base64` for a binary file."""
    download: SkipJsonSchema[bool] = False
    """Set by the download route: the bytes go to a temporary artifact, whatever their size."""


class Content(BaseModel):
    content: str
    path: str


class Download(BaseModel):
    artifact: StoredFile
    path: str


class FileRead(FileTool[ReadArguments, Content | Download]):
    id = "file.read"
    name = "File Read"
    description = "Read a whole file of up to 10 MiB, as text or as base64."
    arguments = ReadArguments
    result = Content

    async def run(self, arguments: ReadArguments, call: Call) -> Content | Download:
        path, files = arguments.path, call.backends.files
        if arguments.download:
            artifact = await call.backends.stored_files.put(
                call.owner, Kind.ARTIFACT, posixpath.basename(path), files.read(call, path), temporary=True
            )
            return Download(artifact=artifact, path=path)
        try:
            data = b"".join([piece async for piece in files.read(call, path, MAX_READ_BYTES)])
        except ToolError as error:
            if error.code == "too_large":
                error.message += ". Read a part with bash (head, sed or rg), or download the file"
            raise
        return Content(content=_decode(data, arguments.encoding, path), path=path)


class WriteArguments(PathArguments):
    content: Text | None = None
    """What the file will hold. Needed unless `uploadId` is given."""
    encoding: Encoding = "utf-8"
    """`base64` if `content` is the base64 of a binary file."""
    upload_id: Text | None = Field(None, alias="uploadId")
    """An upload whose bytes the file will hold."""
    consume: SkipJsonSchema[bool] = False
    """Set by the upload route: the upload is deleted once it is written."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.content is None and self.upload_id is None:
            raise ValueError("Missing 'content' argument")
        if self.content is not None and self.upload_id is not None:
            raise ValueError("Pass 'content' or 'uploadId', not both")
        return self


class Written(BaseModel):
    path: str
    written: bool = True
    size: int


class FileWrite(FileTool[WriteArguments, Written]):
    id = "file.write"
    name = "File Write"
    description = "Write a whole file, replacing it if it exists and making its folders if they do not."
    arguments = WriteArguments
    result = Written
    capability = Capability.WRITE

    async def run(self, arguments: WriteArguments, call: Call) -> Written:
        path, files, id = arguments.path, call.backends.files, arguments.upload_id
        if id is None:
            data = _encode(arguments.content or "", arguments.encoding)
            return Written(path=path, size=await files.write(call, path, data))
        stored = call.backends.stored_files
        await stored.describe(call.owner, Kind.UPLOAD, id)
        size = await files.write(call, path, stored.read(call.owner, Kind.UPLOAD, id))
        if arguments.consume:
            await stored.delete(call.owner, Kind.UPLOAD, id)
        return Written(path=path, size=size)


class ListArguments(PathArguments):
    path: Annotated[FilePath, BeforeValidator(lambda path: path or ".")] = "."
    """A folder; the workspace by default."""


class Entry(BaseModel):
    name: str
    path: str
    is_file: bool
    is_dir: bool
    is_symlink: bool
    size: int


class Listing(BaseModel):
    entries: list[Entry]
    path: str = ""
    truncated: bool


class FileList(FileTool[ListArguments, Listing]):
    id = "file.list"
    name = "File List"
    description = "List a folder's entries by name, up to the first 10,000."
    arguments = ListArguments
    result = Listing

    async def run(self, arguments: ListArguments, call: Call) -> Listing:
        listing = validated(Listing, await call.backends.files.perform(call, "list", arguments.path))
        listing.path = arguments.path
        return listing


class Existence(BaseModel):
    exists: bool
    path: str


class FileExists(FileTool[PathArguments, Existence]):
    id = "file.exists"
    name = "File Exists"
    description = "Check whether a file or folder exists."
    arguments = PathArguments
    result = Existence

    async def run(self, arguments: PathArguments, call: Call) -> Existence:
        exists = await call.backends.files.perform(call, "exists", arguments.path)
        return Existence(exists=bool(exists), path=arguments.path)


class Removed(BaseModel):
    removed: bool = True
    path: str


class FileRemove(FileTool[PathArguments, Removed]):
    id = "file.remove"
    name = "File Remove"
    description = "Delete a file, a symbolic link (not what it leads to) or an empty folder."
    arguments = PathArguments
    result = Removed
    capability = Capability.WRITE

    async def run(self, arguments: PathArguments, call: Call) -> Removed:
        await call.backends.files.perform(call, "remove", arguments.path)
        return Removed(path=arguments.path)


def _decode(data: bytes, encoding: str, path: str) -> str:
    try:
        return base64.b64encode(data).decode() if encoding == "base64" else data.decode(encoding)
    except UnicodeDecodeError as error:
        raise ToolError(
            "not_text",
            f"{path!r} is not {encoding} text (see byte {error.start}). Set 'encoding' to base64, utf-16, "
            "cp1252 or latin-1, or use document_to_markdown",
        ) from None


def _encode(content: str, encoding: str) -> bytes:
    try:
        return from_base64(content) if encoding == "base64" else content.encode(encoding)
    except ValueError as error:
        raise InvalidArguments(f"Invalid 'content' argument: it is not {encoding} ({error})") from None


TOOLS = [FileRead(), FileWrite(), FileList(), FileExists(), FileRemove()]
