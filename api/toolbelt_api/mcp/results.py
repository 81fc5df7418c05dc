"""An execution as the result of an MCP tool call."""

import base64
import json
from contextlib import suppress
from typing import Any

from toolbelt.errors import NotFound
from toolbelt.registry.names import EXECUTION_WAIT, is_id
from toolbelt.registry.url_template import as_text
from toolbelt.store.executions import Execution, Status
from toolbelt.stored_files import Kind, StoredFiles

Json = dict[str, Any]
MAX_REPLY_BYTES = 1_000_000
"""Leaves room for the envelope, under the 1 MiB at which hosts drop a reply."""
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def failure(message: str) -> Json:
    return {"content": [_text(message)], "isError": True}


async def of(execution: Execution, stored: StoredFiles) -> Json:
    if not execution.ended:
        return _unfinished(execution)
    output = execution.output
    if execution.result and "\\ud" in execution.result:  # Half a surrogate pair cannot be sent.
        output = json.loads(json.dumps(output, ensure_ascii=False).encode(errors="replace"))
    if execution.success and "/" in execution.address and is_id("tool", execution.address.partition("/")[0]):
        content, structured = output["content"], output.get("structuredContent")
    else:
        content = [_text(as_text(output))] if execution.success or output is not None else []
        structured = output if execution.success and not execution.notice else None
    content = [_text(text) for text in (execution.error, execution.notice) if text] + content
    content = _fitted(content, execution.id)
    if execution.address == "code_execution" and isinstance(output, dict):
        content += await _figures(execution, output, stored, MAX_REPLY_BYTES - _size(content))
    result = {"content": content, "isError": not execution.success}
    # Some hosts show a model nothing but `structuredContent`, when there is one.
    plain = all(block["type"] == "text" for block in content)
    if plain and isinstance(structured, dict) and _size([content, structured]) <= MAX_REPLY_BYTES:
        result["structuredContent"] = structured
    return result


def _unfinished(execution: Execution) -> Json:
    state = {"status": execution.status, "execution_id": execution.id}
    if execution.status == Status.PENDING_APPROVAL:
        state["approval_id"] = execution.approval_id or ""
    doing = "waiting for a person's approval" if "approval_id" in state else f"still {execution.status}"
    state["message"] = f"The call is {doing}. Do not repeat it: pass this execution_id to {EXECUTION_WAIT}."
    return {"content": [_text(as_text(state))], "structuredContent": state, "isError": False}


async def _figures(execution: Execution, output: Json, stored: StoredFiles, room: int) -> list[Json]:
    """One that does not fit is still among the text's artifacts, with its link."""
    blocks = []
    for artifact in output.get("artifacts", ()):
        size = artifact["size"] * 4 // 3 + 100
        if artifact["content_type"] in _IMAGE_TYPES and size <= room:
            with suppress(NotFound):
                chunks = [
                    chunk async for chunk in stored.read(execution.owner, Kind.ARTIFACT, artifact["id"])
                ]
                data = base64.b64encode(b"".join(chunks)).decode()
                blocks.append({"type": "image", "data": data, "mimeType": artifact["content_type"]})
                room -= size
    return blocks


def _fitted(content: list[Json], execution_id: str) -> list[Json]:
    if _size(content) <= MAX_REPLY_BYTES:
        return content
    note = _text(f"The result is cut short here. All of it is at /api/v1/executions/{execution_id}")
    kept, room = [], MAX_REPLY_BYTES - _size([note])
    for block in content:
        while block["type"] == "text" and block["text"] and _size(block) > room:
            block = _text(block["text"][: int(len(block["text"]) * 0.98 * max(room, 0) / _size(block))])
        if (size := _size(block) + 2) <= room:
            kept.append(block)
            room -= size
    return [*kept, note]


def _text(text: str) -> Json:
    return {"type": "text", "text": text.encode(errors="replace").decode()}


def _size(value: Any) -> int:
    return len(json.dumps(value))
