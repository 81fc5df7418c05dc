"""The converter that parses in containers, for the service and the in-process belt alike."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from contextlib import aclosing
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field, TypeAdapter

from sandbox_images.convert.job import MAX_MARKDOWN_BYTES
from sandbox_images.runner.frames import PIECE_BYTES
from toolbelt.convert.converter import Collect, Conversion, Document, Options, check_size, whole
from toolbelt.convert.pool import ConverterPool, ConvertSettings
from toolbelt.errors import ToolError
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.sandbox import Sandbox, validated
from toolbelt.sandbox.stream import Stream
from toolbelt.streams import chunks
from toolbelt.tools.call import Call

_HARMLESS_REFUSALS = ("document_locked", "document_corrupt", "document_empty", "unsupported_format")
_PROGRESS = TypeAdapter(tuple[int, int, str])


class _Report(BaseModel):
    title: str | None
    format: str
    warnings: list[str] = Field(max_length=1000)
    bloated: bool
    """The parser has used so much memory that it is better replaced than kept."""


class SandboxedConverter:
    def __init__(self, containers: Containers, settings: ConvertSettings | None = None) -> None:
        self._settings = settings or ConvertSettings()
        self._pool = ConverterPool(containers, self._settings)
        self._turns: WeakValueDictionary[tuple[str, bool], asyncio.Semaphore] = WeakValueDictionary()

    async def convert(
        self, call: Call, document: Document, options: Options, collect: Collect = whole
    ) -> Conversion:
        organization_id = call.owner.organization_id
        # Web pages take turns of their own, so that they never wait for long documents.
        turns = self._turns.setdefault(
            (organization_id, options.readable), asyncio.Semaphore(self._settings.convert_parallel)
        )
        async with aclosing(chunks(document.content)) as content:
            # Most documents are one chunk, so a slow server seldom holds a sandbox.
            first = await anext(content, b"")
            async with turns:
                with call.clock_stopped():
                    sandbox = await self._pool.take(organization_id)
                reusable = False
                try:
                    # Only the last chunk is ever this small.
                    body = first if len(first) <= PIECE_BYTES else None
                    with _open(sandbox, call, document, options, body) as stream:
                        if body is None:
                            await _send(stream, first, content)
                        markdown = await collect(_receive(stream))
                        report = validated(_Report, await stream.result())
                    reusable = not report.bloated
                except ToolError as error:
                    reusable = error.code in _HARMLESS_REFUSALS
                    if error.code == "out_of_memory":
                        raise self._out_of_memory() from None
                    raise
                finally:
                    if reusable:
                        self._pool.give_back(organization_id, sandbox)
                    else:
                        self._pool.discard(sandbox)
        return Conversion(markdown, report.title, report.format, report.warnings)

    async def aclose(self) -> None:
        await self._pool.aclose()

    def _out_of_memory(self) -> ToolError:
        return ToolError(
            "out_of_memory",
            f"Converting this document needs more than {self._settings.convert_memory_mb} MB of memory. "
            "Split it into parts, or ask an operator to raise TOOLBELT_CONVERT_MEMORY_MB",
        )


def _open(sandbox: Sandbox, call: Call, document: Document, options: Options, body: bytes | None) -> Stream:
    def on_event(payload: bytearray) -> None:
        done, total, unit = _PROGRESS.validate_json(payload)
        call.events.progress(done, total, unit[:20])

    about = {name: value for name, value in vars(document).items() if name != "content"}
    return sandbox.channel.open("operations.convert", about | vars(options), on_event, body)


async def _send(stream: Stream, first: bytes, rest: AsyncIterator[bytes]) -> None:
    piece, size = first, 0
    while piece:
        check_size(size := size + len(piece))
        await stream.write(piece)
        piece = await anext(rest, b"")
    stream.end()


async def _receive(stream: Stream) -> AsyncIterator[str]:
    decoder, size = codecs.getincrementaldecoder("utf-8")("replace"), 0
    async for piece in stream:
        if (size := size + len(piece)) > MAX_MARKDOWN_BYTES:
            raise ToolError(
                "too_large", f"The Markdown is over {MAX_MARKDOWN_BYTES >> 20} MB. Split the document"
            )
        yield decoder.decode(piece)
