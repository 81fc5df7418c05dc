"""Arguments as an HTTP request, and its reply as JSON."""

import base64
import json
import secrets
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from toolbelt.egress.fetch import Request, Response
from toolbelt.errors import InvalidArguments
from toolbelt.registry.masking import Mask
from toolbelt.registry.url_template import UrlTemplate, as_text

_WITHOUT_BODY = ("GET", "HEAD", "DELETE")
_TEXT_TYPES = ("json", "xml", "yaml", "javascript", "urlencoded")
_FORM_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"})


def build_request(
    url: UrlTemplate, method: str, body_mode: str, arguments: dict[str, Any], headers: dict[str, str]
) -> Request:
    filled = url.fill(arguments, rest_in_query=method in _WITHOUT_BODY)
    if method in _WITHOUT_BODY:
        return Request(filled, method, secret_headers=headers)
    if body_mode == "json":
        body, content_type = json.dumps(url.rest(arguments)).encode(), "application/json"
    else:
        boundary = secrets.token_hex(16)
        body = b"".join(_multipart(url.rest(arguments), boundary))
        content_type = f"multipart/form-data; boundary={boundary}"
        # A configured one would lack the boundary.
        headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}
    return Request(filled, method, {"content-type": content_type}, headers, body)


def read_reply(response: Response, mask: Mask) -> Any:
    if not response.body:
        return None
    kind = response.content_type
    if kind and not (kind.startswith("text/") or kind.endswith(_TEXT_TYPES) or response.charset):
        data = base64.b64encode(mask.bytes(response.body)).decode()
        return {"data_base64": data, "content_type": mask.text(kind)}
    text = response.text
    return mask.json(parsed(text) if kind.endswith("json") or text.lstrip()[:1] in "{[" else text)


def parsed(text: str) -> Any:
    """The JSON value, if the text is one."""
    try:
        value = from_json(text, allow_inf_nan=False)
        json.dumps(value, allow_nan=False)  # `1e999` is parsed as infinity, which no reply can hold.
    except ValueError:
        return text
    return value


def _multipart(fields: dict[str, Any], boundary: str) -> Iterator[bytes]:
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if item is None:
                continue
            head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_FORM_ESCAPES)}"'
            if isinstance(item, dict) and "data_base64" in item:
                described, data = _file(name, item)
            else:
                described, data = "", as_text(item).encode(errors="replace")
            yield from (f"{head}{described}\r\n\r\n".encode(errors="replace"), data, b"\r\n")
    yield f"--{boundary}--\r\n".encode()


def _file(name: str, file: dict[str, Any]) -> tuple[str, bytes]:
    try:
        data = base64.b64decode("".join(file["data_base64"].split()), validate=True)
    except (ValueError, AttributeError):
        raise InvalidArguments(f"Invalid '{name}.data_base64' argument: it is not base64") from None
    content_type = as_text(file.get("content_type") or "application/octet-stream")
    if not content_type.isprintable():
        raise InvalidArguments(f"Invalid '{name}.content_type' argument: it holds a control character")
    filename = as_text(file.get("filename") or name).translate(_FORM_ESCAPES)
    return f'; filename="{filename}"\r\nContent-Type: {content_type}', data
