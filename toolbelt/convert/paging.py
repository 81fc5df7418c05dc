"""Long Markdown is kept as an artifact, from which any worker serves later pages without converting."""

from bisect import bisect_right
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from toolbelt.convert.converter import Document, Options
from toolbelt.digest import digest
from toolbelt.errors import InvalidArguments, NotFound
from toolbelt.stored_files import Kind
from toolbelt.tools.call import Call
from toolbelt.web.index import MAX_INDEXED_CHARACTERS

PAGE_CHARACTERS = 30_000


class Page(BaseModel):
    markdown: str
    truncated: bool
    title: str | None
    format: str
    source_url: str | None = Field(serialization_alias="sourceUrl")
    warnings: list[str]
    next_offset: int | None = Field(exclude_if=lambda offset: offset is None)
    artifact_id: str | None = Field(serialization_alias="artifactId", exclude_if=lambda id: id is None)


class _Contents(BaseModel):
    """All of a conversion but its text."""

    title: str | None
    format: str
    source_url: str | None
    warnings: list[str]
    artifact_id: str | None
    marks: list[tuple[int, int]]
    """Places in the text as a count of characters and of bytes, from its start to its end."""

    def page(self, text: str, offset: int) -> Page:
        length, end = self.marks[-1][0], offset + PAGE_CHARACTERS
        if offset > length:
            raise InvalidArguments(
                f"The offset is past the end of the Markdown, which has {length} characters"
            )
        if end < length:
            text += (
                f"\n\n[Output truncated: characters {offset:,} to {end:,} of {length:,}. Call again with "
                f"offset {end} for more. The whole Markdown is artifact {self.artifact_id}.]"
            )
        shared = self.model_dump(exclude={"marks"})
        return Page(
            markdown=text, truncated=end < length, next_offset=end if end < length else None, **shared
        )


def key_of(*parts: object) -> str:
    """Names a conversion by all that decides its text."""
    return "conversion:" + digest(*parts)


async def kept_page(call: Call, key: str, offset: int) -> Page | None:
    """A later page of the newest such conversion. The first page always converts afresh."""
    files = call.backends.stored_files
    if not offset or not (kept := await files.find(call.owner, Kind.ARTIFACT, key)):
        return None
    try:
        return await _read_page(call, _Contents.model_validate_json(await _read(call, kept.id)), offset)
    except NotFound:
        return None


async def convert_page(
    call: Call, document: Document, options: Options, *, address: str, key: str, offset: int
) -> Page:
    """Convert, keep the text if it is long, and add it to the caller's search index under `address`."""
    keeper = _Keeper(call, f"{PurePosixPath(document.name or 'document').stem[:200]}.md")
    conversion = await call.backends.converter.convert(call, document, options, keeper.collect)
    contents = _Contents(
        title=conversion.title,
        format=conversion.format,
        source_url=document.base_url,
        warnings=conversion.warnings,
        artifact_id=keeper.artifact_id,
        marks=keeper.marks,
    )
    if keeper.artifact_id:
        described = contents.model_dump_json().encode()
        await call.backends.stored_files.put(
            call.owner, Kind.ARTIFACT, "contents.json", described, key=key, temporary=True
        )
    await call.backends.web.remember(
        call, address, conversion.title or document.name or "", conversion.markdown
    )
    if offset and keeper.artifact_id:
        return await _read_page(call, contents, offset)
    return contents.page(conversion.markdown[offset : offset + PAGE_CHARACTERS], offset)


@dataclass
class _Keeper:
    """Streams text of more than a page into an artifact, and holds only as much as is indexed."""

    call: Call
    name: str
    artifact_id: str | None = None
    marks: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])
    _opening: list[str] = field(default_factory=list)

    async def collect(self, pieces: AsyncIterator[str]) -> str:
        held: list[bytes] = []

        async def everything() -> AsyncIterator[bytes]:
            yield b"".join(held)
            async for piece in pieces:
                yield self._note(piece)

        async for piece in pieces:
            held.append(self._note(piece))
            if self.marks[-1][0] > PAGE_CHARACTERS:
                files, kind = self.call.backends.stored_files, "text/markdown; charset=utf-8"
                self.artifact_id = (
                    await files.put(self.call.owner, Kind.ARTIFACT, self.name, everything(), kind)
                ).id
                break
        return "".join(self._opening)

    def _note(self, piece: str) -> bytes:
        (characters, size), encoded = self.marks[-1], piece.encode()
        if characters < MAX_INDEXED_CHARACTERS:
            self._opening.append(piece)
        self.marks.append((characters + len(piece), size + len(encoded)))
        return encoded


async def _read_page(call: Call, contents: _Contents, offset: int) -> Page:
    marks = contents.marks
    first = bisect_right(marks, offset, key=lambda mark: mark[0]) - 1
    last = min(bisect_right(marks, offset + PAGE_CHARACTERS, key=lambda mark: mark[0]), len(marks) - 1)
    span = (
        b""
        if first == last
        else await _read(call, contents.artifact_id or "", marks[first][1], marks[last][1])
    )
    skipped = offset - marks[first][0]
    return contents.page(span.decode()[skipped : skipped + PAGE_CHARACTERS], offset)


async def _read(call: Call, artifact_id: str, start: int = 0, end: int | None = None) -> bytes:
    pieces = call.backends.stored_files.read(call.owner, Kind.ARTIFACT, artifact_id, start, end)
    return b"".join([piece async for piece in pieces])
