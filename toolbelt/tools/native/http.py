"""`http.get` and `http.post`."""

import base64
import json
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from toolbelt.egress.fetch import Request
from toolbelt.egress.hosts import WebUrl, host_of
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Place, Tool, Touches

# Any other header might be a credential.
_FOLLOW_REDIRECTS = ("accept", "accept-language", "content-type", "range", "user-agent")
MAX_HEADERS = 100


def _few(headers: Any) -> Any:
    if isinstance(headers, dict) and len(headers) > MAX_HEADERS:
        raise ValueError(f"a request may have up to {MAX_HEADERS} headers")
    return headers


class GetArguments(Arguments):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    url: WebUrl
    """An http:// or https:// address."""
    headers: Annotated[dict[str, str], BeforeValidator(_few)] = Field(default_factory=dict)
    """Request headers, by name."""


class PostArguments(GetArguments):
    body: Any = None
    """A string is sent as it is, and anything else as JSON."""


class Reply(BaseModel):
    status: int
    body: str
    encoding: Literal["text", "base64"]
    """`base64` when the reply is not text."""
    headers: dict[str, str]
    url: str
    """Where the reply came from, after redirects."""


A = TypeVar("A", bound=GetArguments)


class _HttpTool(Tool[A, Reply]):
    result = Reply

    def place(self, arguments: A) -> Place:
        return Place.NETWORK

    def touches(self, arguments: A) -> Touches:
        return Touches((Capability.NETWORK,), hosts=(host_of(arguments.url),))

    async def send(
        self, call: Call, method: str, url: str, headers: dict[str, str], body: bytes | None
    ) -> Reply:
        plain = {name: value for name, value in headers.items() if name.lower() in _FOLLOW_REDIRECTS}
        secret = {name: value for name, value in headers.items() if name not in plain}
        reply = await call.backends.fetch(call, Request(url, method, plain, secret, body))
        text = reply.text
        declared_text = reply.charset or reply.content_type.startswith("text/")
        binary = not declared_text and text.count("\ufffd") > reply.body.count("\ufffd".encode())
        return Reply(
            status=reply.status,
            body=base64.b64encode(reply.body).decode() if binary else text,
            encoding="base64" if binary else "text",
            headers=dict(reply.headers),
            url=reply.url or url,
        )


class HttpGet(_HttpTool[GetArguments]):
    id = "http.get"
    name = "HTTP GET"
    description = (
        "Make an HTTP GET request and return the status and raw body. To read a page, use web_fetch."
    )
    arguments = GetArguments

    def repeatable(self, arguments: GetArguments) -> bool:
        return True

    async def run(self, arguments: GetArguments, call: Call) -> Reply:
        return await self.send(call, "GET", arguments.url, arguments.headers, None)


class HttpPost(_HttpTool[PostArguments]):
    id = "http.post"
    name = "HTTP POST"
    description = (
        "Make an HTTP POST request, with an optional body and headers, and return the status and body."
    )
    arguments = PostArguments

    async def run(self, arguments: PostArguments, call: Call) -> Reply:
        body, headers = arguments.body, arguments.headers
        text = "" if body is None else body if isinstance(body, str) else json.dumps(body)
        if text and not any(name.lower() == "content-type" for name in headers):
            headers = {"Content-Type": _content_type(text), **headers}
        return await self.send(call, "POST", arguments.url, headers, text.encode(errors="replace"))


def _content_type(body: str) -> str:
    try:
        json.loads(body)
    except (ValueError, RecursionError):
        return "text/plain; charset=utf-8"
    return "application/json"


TOOLS = [HttpGet(), HttpPost()]
