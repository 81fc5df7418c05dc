"""A tool's URL, whose `{param}` placeholders can change neither its origin nor its folder."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from toolbelt.errors import InvalidArguments
from toolbelt.registry.headers import mentions_context

_PLACEHOLDER = re.compile(r"\{([\w.$-]+)\}")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class UrlTemplate:
    def __init__(self, url: str) -> None:
        if mentions_context(url):
            raise ValueError("a {{context:key}} reference is allowed only in headers")
        if not url.isprintable():
            raise ValueError("it holds a control character")
        parts = self._parts = urlsplit(url)
        if "{" in parts.netloc + parts.fragment or url.startswith("{"):
            raise ValueError("a {param} placeholder is allowed only in the path and the query")
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or re.search(r"[\s\\}]", parts.netloc):
            raise ValueError("it must be an absolute http:// or https:// URL")
        if "@" in parts.netloc:
            raise ValueError("it holds a user name or password. Put credentials in 'headers'")
        if re.search(r"[{}]", _PLACEHOLDER.sub("", url)):
            raise ValueError("it has a brace that is not part of a {param} placeholder. Write %7B or %7D")
        if re.search(r"%[0-9A-Fa-f]?\{", url):
            raise ValueError("an argument would complete the % escape before its placeholder. Write % as %25")
        self.origin = (parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme])
        self.placeholders = placeholders_in(url)
        self._query_names = {name for name, _ in parse_qsl(parts.query, keep_blank_values=True)}

    def fill(self, arguments: Mapping[str, Any], *, rest_in_query: bool) -> str:
        """An argument never repeats a name that the template's own query sets."""
        for name in self.placeholders:
            if arguments.get(name) is None:
                raise InvalidArguments(f"Missing '{name}' argument")
        try:
            path = _PLACEHOLDER.sub(lambda match: _segment(match[1], arguments[match[1]]), self._parts.path)
            query = _PLACEHOLDER.sub(lambda m: quote(as_text(arguments[m[1]]), safe=""), self._parts.query)
            pairs = [
                (name, as_text(item))
                for name, value in (self.rest(arguments) if rest_in_query else {}).items()
                if name not in self._query_names
                for item in (value if isinstance(value, list) else [value])
                if item is not None
            ]
            query = "&".join(filter(None, (query, urlencode(pairs, quote_via=quote))))
        except UnicodeEncodeError:
            raise InvalidArguments("An argument holds half of a surrogate pair, which is not text") from None
        return self._parts._replace(path=path, query=query, fragment="").geturl()

    def rest(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if name not in self.placeholders}


def placeholders_in(url: str) -> list[str]:
    return list(dict.fromkeys(_PLACEHOLDER.findall(url)))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _segment(name: str, value: Any) -> str:
    if isinstance(value, dict | list) or value in ("", ".", ".."):
        raise InvalidArguments(
            f"Invalid '{name}' argument: it is part of a URL's path, "
            "so it must be a number or a string other than '', '.' and '..'"
        )
    return quote(as_text(value), safe="")
