"""How a rule's patterns match tools, paths and hosts. `*` is any text and `?` is one character."""

import fnmatch
import ipaddress
import itertools
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress

from toolbelt.egress.hosts import address_of, canonical, host_of
from toolbelt.errors import InvalidArguments

Matcher = Callable[[str], object]

WORKSPACE = "/workspace"
_MAX_DOUBLE_STARS = 3


def glob(*patterns: str) -> Matcher:
    """Matches any of the patterns. Brackets are literal, as in `app/[id]` and `[ -f x ]`."""
    return re.compile("|".join(fnmatch.translate(each.replace("[", "[[]")) for each in patterns)).match


def tool_matcher(pattern: str) -> Matcher:
    if re.search(r"[,|{}\[\]()]", pattern):
        raise ValueError("must be one name, with * and ? as the only wildcards. Write a rule for each tool")
    return glob(pattern.lower())


def normal_path(path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join(WORKSPACE, path)).lstrip("/")


def path_matcher(pattern: str) -> Matcher:
    """Covers the path and all under it. `dir/*` covers `dir` too, and `**/` may be no folder at all."""
    if pattern.startswith("~"):
        raise ValueError("must be absolute, or relative to /workspace")
    absolute = posixpath.normpath(pattern) if pattern.startswith("*") else normal_path(pattern)
    first, *rest = re.sub(r"/\*{0,2}$", "", absolute).split("/**/")
    if len(rest) > _MAX_DOUBLE_STARS:
        raise ValueError(f"may hold /**/ at most {_MAX_DOUBLE_STARS} times")
    choices = itertools.product(*((f"/{piece}", f"/*/{piece}") for piece in rest))
    return glob(*(first + "".join(choice) + under for choice in choices for under in ("", "/*")))


def normal_host(host: str) -> str:
    """One spelling for each host: lower case, ASCII, and no port, brackets or final dot."""
    if host.startswith("["):
        host = host[1:].partition("]")[0]
    elif host.count(":") == 1:
        host = host.partition(":")[0]
    if not host.isascii():
        labels = host.removeprefix("*.")
        with suppress(InvalidArguments):
            host = host.removesuffix(labels) + host_of(f"http://{labels}")
    return canonical(host)


def host_matcher(pattern: str) -> Matcher:
    advice = "must be a name, a wildcard such as *.example.com, an address or a CIDR block, not a URL or list"
    if "/" in pattern:
        try:
            network = ipaddress.ip_network(pattern, strict=False)
        except ValueError:
            raise ValueError(advice) from None
        return lambda host: (address := address_of(host)) is not None and address in network
    host = normal_host(pattern)
    if not re.fullmatch(r"[a-z0-9_*?:-][a-z0-9_*?:.-]*", host):
        raise ValueError(advice)
    return glob(host)
