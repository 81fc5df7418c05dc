"""Documents as Markdown, whole, with nothing left on the server."""

from contextlib import suppress
from typing import Any, Unpack

from toolbelt.client.calls import present, result_of
from toolbelt.client.errors import ApprovalRequired
from toolbelt.client.files import Files, LocalPath
from toolbelt.client.options import ConvertOptions
from toolbelt.client.records import Document, Execution, Json
from toolbelt.errors import ToolbeltError


class Conversion(Files):
    async def convert(
        self, source: LocalPath | bytes, name: str | None = None, **options: Unpack[ConvertOptions]
    ) -> Document:
        """Convert a local file, or its bytes."""
        chosen = self._chosen(options, ConvertOptions)
        upload, needed = await self.upload(source, name), False
        try:
            return await self._convert("document_to_markdown", {"uploadId": upload.id}, chosen)
        except ApprovalRequired:
            needed = True
            raise
        finally:
            if not needed:
                with suppress(ToolbeltError):
                    await self.delete_upload(upload.id)

    async def convert_url(self, url: str, **options: Unpack[ConvertOptions]) -> Document:
        return await self._convert("url_to_markdown", {"url": url}, self._chosen(options, ConvertOptions))

    async def _convert(self, tool: str, source: Json, chosen: Json) -> Document:
        """Submitted rather than awaited, so that it can wait out a backlog and be cancelled."""
        args = source | present(language=chosen.get("language"), encoding=chosen.get("encoding"))
        args |= {} if chosen.get("ocr", True) else {"ocr": "off"}
        page = await self._result(await self._post("/api/v1/executions", tool, args, chosen), chosen)
        if not page["truncated"]:
            return Document.of(page)
        try:
            return Document.of(page, markdown=(await self.read_artifact(page["artifactId"])).decode())
        finally:
            with suppress(ToolbeltError):
                await self.delete_artifact(page["artifactId"])

    async def _result(self, submitted: Json, chosen: Json) -> Any:
        execution = Execution.of(submitted)
        try:
            if execution.status == "pending_approval":
                execution = await self._approved(submitted, chosen)
            execution = execution if execution.ended else await self.wait(execution.id)
        except ToolbeltError:
            raise
        except BaseException:  # Ctrl-C, or a cancelled task.
            with suppress(ToolbeltError):
                await self.cancel(execution.id)
            raise
        return result_of(execution)
