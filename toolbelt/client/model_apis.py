"""The belt as the Anthropic and OpenAI APIs want it: definitions in, tool calls out, reply messages back."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Unpack

from toolbelt.client.connection import log
from toolbelt.client.errors import ApprovalRequired
from toolbelt.client.files import Files
from toolbelt.client.options import Format, SharedOptions
from toolbelt.client.records import Json, Reply, Tool
from toolbelt.errors import BadRequest, NotFound, PolicyDenied, TooLarge

MAX_FIGURES = 8
MAX_FIGURE_BYTES = 3_500_000
"""Under 5 MB as base64. A larger figure is still listed in the text, with its link."""

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class _ToolCall(NamedTuple):
    format: Format
    id: str
    name: str
    arguments: Any


class _Answer(NamedTuple):
    text: str
    failed: bool = True
    figures: tuple[tuple[str, str], ...] = ()
    """Each is a content type and base64."""


class ModelApis(Files):
    async def list_tools(self, *, deferred: bool = False, **options: Unpack[SharedOptions]) -> list[Tool]:
        """`deferred` adds the project's tools that this user has not activated."""
        return [Tool.of(each) for each in await self._tools(options, deferred=deferred)]

    async def tool_definitions(
        self, format: Format, *names: str, deferred: bool = False, **options: Unpack[SharedOptions]
    ) -> list[Any]:
        """The `tools` argument of a model API: the tools that are named, or else all."""
        tools = await self._tools(options, deferred=deferred, format=format)
        by_name = {each.get("function", each)["name"]: each for each in tools}
        try:
            return [by_name.get(name) or by_name[name.replace(".", "_")] for name in names] or tools
        except KeyError as missing:
            raise NotFound(f"No tool is exported as {missing}. There are: {', '.join(by_name)}") from None

    async def answer(self, response: object, **options: Unpack[SharedOptions]) -> list[Any]:
        """Run a model's tool calls in order, and give the messages to append: none if it made no call.

        Takes a response, a message or one call of any of the three APIs, as an SDK's object or as a dict.
        A call that fails, is denied or still awaits approval is reported to the model, and not raised.
        """
        self._chosen(options, SharedOptions)
        calls = list(_calls_in(response))
        replies = [_reply(call, await self._answer(call, options)) for call in calls]
        return [{"role": "user", "content": replies}] if calls and calls[0].format == "anthropic" else replies

    async def _tools(self, options: SharedOptions, **query: Any) -> list[Any]:
        chosen = self._chosen(options, SharedOptions)
        query |= {name: chosen.get(name) for name in ("project_id", "agent_id")}
        headers = {
            f"x-naturali-context-{key}": value for key, value in chosen.get("tool_context", {}).items()
        }
        listing = await self._connection.json("GET", "/api/v1/tools", query=query, headers=headers)
        for server in listing.get("unavailable", ()):
            log.warning("The tools of %r are missing: %r", server["name"], server["error"])
        return list(listing["tools"])

    async def _answer(self, call: _ToolCall, options: SharedOptions) -> _Answer:
        try:
            args = json.loads(call.arguments or "{}") if isinstance(call.arguments, str) else call.arguments
        except ValueError as error:
            return _Answer(f"The arguments are not valid JSON: {error}")
        if not isinstance(args, Mapping):
            return _Answer("The arguments must be a JSON object")
        try:
            reply = await self.execute(call.name, args, **options)
        except ApprovalRequired as held:
            return _Answer(f"{held.message}. It runs if a person approves it, so do not repeat it.")
        except (PolicyDenied, BadRequest, TooLarge) as refused:
            return _Answer(refused.message)
        shows_figures = call.name == "code_execution" and call.format != "openai"
        return _Answer(_text(reply), not reply.success, await self._figures(reply) if shows_figures else ())

    async def _figures(self, reply: Reply) -> tuple[tuple[str, str], ...]:
        figures: list[tuple[str, str]] = []
        for artifact in reply.result.get("artifacts", ()) if isinstance(reply.result, dict) else ():
            fits = 0 < artifact["size"] <= MAX_FIGURE_BYTES and len(figures) < MAX_FIGURES
            if fits and artifact["content_type"] in _IMAGE_TYPES:
                with suppress(NotFound):
                    content = await self.read_artifact(artifact["id"])
                    figures.append((artifact["content_type"], base64.b64encode(content).decode()))
        return tuple(figures)


def _calls_in(thing: Any) -> Iterator[_ToolCall]:
    if hasattr(thing, "model_dump"):
        thing = thing.model_dump(warnings=False)
    match thing:
        case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
            yield _ToolCall("anthropic", id, name, arguments)
        case {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}:
            yield _ToolCall("openai-responses", id, name, arguments)
        case {"id": id, "function": {"name": name, "arguments": arguments}}:
            yield _ToolCall("openai", id, name, arguments)
        case {"choices": [first, *_]}:
            yield from _calls_in(first)
        case {"message": message}:
            yield from _calls_in(message)
        case {"tool_calls": [_, *_] as parts} | {"content": [*parts]} | {"output": [*parts]} | [*parts]:
            for part in parts:
                yield from _calls_in(part)
        case {}:
            pass
        case _:
            raise TypeError(f"Expected a model's response, message or tool call, not {type(thing).__name__}")


def _text(reply: Reply) -> str:
    result = reply.result
    if not isinstance(result, str) and (reply.success or result is not None):
        result = json.dumps(result, ensure_ascii=False)
    text = "\n".join(filter(None, (reply.error, reply.notice, result)))
    return text.encode(errors="replace").decode() or "(no output)"


def _reply(call: _ToolCall, answer: _Answer) -> Json:
    if call.format == "anthropic":
        sources = [{"type": "base64", "media_type": kind, "data": data} for kind, data in answer.figures]
        content = [{"type": "text", "text": answer.text}, *({"type": "image", "source": s} for s in sources)]
        return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": answer.failed}
    text = f"Error: {answer.text}" if answer.failed else answer.text
    if call.format == "openai":
        return {"role": "tool", "tool_call_id": call.id, "content": text}
    images = [
        {"type": "input_image", "image_url": f"data:{kind};base64,{data}"} for kind, data in answer.figures
    ]
    output = [{"type": "input_text", "text": text}, *images] if images else text
    return {"type": "function_call_output", "call_id": call.id, "output": output}
