"""No argument changes a tool's origin, its folder or its other parameters, and each arrives as it was given.

An input is a template and two arguments, divided by NUL.
"""

import re
from urllib.parse import parse_qsl, unquote

from pydantic import TypeAdapter

from toolbelt.egress.hosts import parse_url
from toolbelt.errors import InvalidArguments
from toolbelt.registry.definitions import Url
from toolbelt.registry.url_template import UrlTemplate

SEEDS = [
    b"https://api.example.com/v1/{a}/items?x=1&y={b}\0Oslo\0a&b=c",
    b"http://[::1]:8080/{a}{b}/x\0..\0%2e",
    b"http://example.com/files/{a}.{b}#top\0a/b\0.",
    b"http://example.com/a/%2e{a}/?{b}=1\0e\0x",
    "http://bücher.example/{a}?q=%7B\0é\0 +".encode(),
]
VALID_URL = TypeAdapter(Url)
MARKS = {"a": "QaQ", "b": "QbQ"}


def check(data):
    url, first, second, *_ = (*data.decode(errors="replace").split("\0"), "", "")
    if re.search(r"Q|%51|\s\{", url):  # A mark, or a blank that an empty argument leaves to be trimmed.
        return
    try:
        template = UrlTemplate(VALID_URL.validate_python(url))
    except ValueError:
        return
    arguments = {"a": first, "b": second}
    try:
        sent = parse_url(template.fill(arguments, rest_in_query=True))
    except InvalidArguments:
        return
    plain = parse_url(template.fill(MARKS, rest_in_query=True))

    def filled(text):
        return re.sub("Q([ab])Q", lambda mark: arguments[mark[1]], text)

    assert (sent.scheme, sent.netloc, sent.fragment) == (plain.scheme, parse_url(url).netloc, "")
    assert segments(sent) == list(map(filled, segments(plain))), (sent, plain)
    assert segments(sent).count("..") == segments(plain).count(".."), sent
    expected = [(filled(name), filled(value)) for name, value in pairs(plain)]
    assert list(filter(any, pairs(sent))) == list(filter(any, expected)), (sent, plain)


def segments(url):
    return list(map(unquote, url.raw_path.decode().partition("?")[0].split("/")))


def pairs(url):
    return parse_qsl(url.query.decode(), keep_blank_values=True)
