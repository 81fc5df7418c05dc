"""A tool's configured headers, and the caller's `tool_context`, as the headers of one request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from toolbelt.egress.fetch import HEADER_NAME_CHARACTER, UNFIT_FOR_A_HEADER
from toolbelt.egress.hosts import basic_secret
from toolbelt.errors import ToolError
from toolbelt.registry.masking import Mask

CONTEXT_PREFIX = "X-Naturali-Context-"
MAX_VALUE_LENGTH = 16_384

_TOKEN = HEADER_NAME_CHARACTER + "{1,128}"
_REFERENCE = re.compile(rf"\{{\{{\s*context:\s*({_TOKEN})\s*\}}\}}")
_REFERENCE_START = re.compile(r"\{\{\s*context\s*:", re.IGNORECASE)
_SET_BY_TRANSPORT = re.compile(r"host|content-length|transfer-encoding|connection|upgrade", re.IGNORECASE)
_PUBLIC = re.compile(r"accept(-.+)?|content-type|user-agent|cache-control|.+-version", re.IGNORECASE)
_CREDENTIAL = re.compile(r"[^\s;,=\"]{8,}")


@dataclass(frozen=True)
class Credentials:
    headers: dict[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)

    @cached_property
    def mask(self) -> Mask:
        return Mask(self.secrets)


def mentions_context(text: str) -> bool:
    return bool(_REFERENCE_START.search(text))


def check_key(key: str) -> str:
    if not re.fullmatch(_TOKEN, key):
        raise ValueError("it must be fit for a header name: up to 128 letters, digits, '-', '_' or '.'")
    return key


def check_headers(headers: dict[str, str]) -> dict[str, str]:
    """Values are secret, so no message quotes one."""
    for name, value in headers.items():
        if not re.fullmatch(_TOKEN, name):
            raise ValueError("a header name may hold only letters, digits, '-', '_' and '.'")
        if _SET_BY_TRANSPORT.fullmatch(name):
            raise ValueError(f"'{name}' is set for each request and cannot be configured")
        if fault := _fault(value.strip()):
            raise ValueError(f"the value of '{name}' {fault}")
        if mentions_context(_REFERENCE.sub("", value)):
            raise ValueError(f"a reference in '{name}' is not of the form {{{{context:key}}}}")
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("two header names differ only in case")
    return {name: value.strip() for name, value in headers.items()}


def context_from(request_headers: Mapping[str, str]) -> dict[str, str]:
    prefix = CONTEXT_PREFIX.lower()
    return {k[len(prefix) :]: v for k, v in request_headers.items() if k.lower().startswith(prefix)}


def credentials(
    configured: Mapping[str, str], context_keys: Sequence[str] | None, context: Mapping[str, str]
) -> Credentials:
    folded = {key.lower(): value for key, value in context.items()}
    if len(folded) < len(context):
        raise ToolError("invalid_context", "Two 'tool_context' keys differ only in case")
    secrets: set[str] = set()

    def use(key: str) -> str:
        value = folded[key.lower()]
        if fault := _fault(value):
            raise ToolError("invalid_context", f"The 'tool_context' value of '{key}' {fault}")
        secrets.update(_secrets_in(value.strip()))
        return value.strip()

    def substitute(reference: re.Match[str]) -> str:
        if not folded.get(reference[1].lower(), "").strip():
            message = f"Missing '{reference[1]}' in 'tool_context'. This tool needs it for a header"
            raise ToolError("missing_context", message, details={"key": reference[1]})
        return use(reference[1])

    forwarded = folded.keys() if context_keys is None else {key.lower() for key in context_keys}
    taken = {name.lower() for name in configured}
    headers = {}
    for key in context:
        if key.lower() in forwarded and (CONTEXT_PREFIX + key).lower() not in taken:
            if not re.fullmatch(_TOKEN, key):
                message = "A 'tool_context' key may hold only letters, digits, '-', '_' and '.'"
                raise ToolError("invalid_context", message)
            headers[CONTEXT_PREFIX + key] = use(key)
    for name, template in configured.items():
        headers[name] = _REFERENCE.sub(substitute, template)
        if not _PUBLIC.fullmatch(name):
            secrets.update(_secrets_in(headers[name]))
    return Credentials(headers, frozenset(secrets))


def _fault(value: str) -> str | None:
    if len(value) > MAX_VALUE_LENGTH:
        return f"is longer than {MAX_VALUE_LENGTH:,} characters"
    return "holds a line break or another control character" if UNFIT_FOR_A_HEADER.search(value) else None


def _secrets_in(value: str) -> Iterator[str]:
    """A server may echo the whole value, or just the token in `Bearer <token>` or `a=<token>; b=…`."""
    yield value
    scheme, _, rest = value.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token"):
        yield rest
    if scheme.lower() == "basic":
        yield basic_secret(rest)
    if " " not in rest or "=" in value:
        yield from _CREDENTIAL.findall(value)
