import base64
import json
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolbelt.errors import InvalidArguments
from toolbelt.registry.headers import credentials
from toolbelt.registry.masking import MASK, Mask
from toolbelt.registry.url_template import UrlTemplate

awkward = st.text(st.sampled_from("./\\?#&=%2eE@:{} é\n")) | st.text()


@given(awkward, awkward, awkward)
def test_any_value_stays_in_its_own_part_of_the_url(segment, value, extra):
    template = UrlTemplate("http://127.0.0.1:1/a/{p}/z?q={q}")
    arguments = {"p": segment, "q": value, "extra": extra}
    if segment in ("", ".", ".."):
        with pytest.raises(InvalidArguments):
            template.fill(arguments, rest_in_query=True)
        return
    url = urlsplit(template.fill(arguments, rest_in_query=True))
    assert (url.netloc, url.fragment) == ("127.0.0.1:1", "")
    assert [unquote(part) for part in url.path.split("/")] == ["", "a", segment, "z"]
    assert parse_qsl(url.query, keep_blank_values=True) == [("q", value), ("extra", extra)]


@pytest.mark.parametrize("path", ["/a/.%2{p}/z", "/a%{p}", "/?q=100%{p}"])
def test_an_argument_cannot_complete_a_percent_escape(path):
    with pytest.raises(ValueError, match="%25"):
        UrlTemplate(f"http://127.0.0.1:1{path}")


@given(st.text(st.sampled_from('abcXYZ019+/=&"\\é'), min_size=8), awkward, awkward)
def test_a_secret_is_masked_however_it_is_written_back(secret, before, after):
    mask = Mask([secret])
    for spelling in (
        secret,
        json.dumps(secret)[1:-1],
        quote(secret),
        base64.b64encode(secret.encode()).decode(),
    ):
        text = before + spelling + after
        [(key, [value])] = mask.json({text: [text]}).items()
        assert spelling not in key + "\n" + value


@pytest.mark.parametrize(
    ("header", "echoed"),
    [
        ("Bearer sk-live-123456", "sk-live-123456"),
        ("Basic " + base64.b64encode(b"me:opensesame").decode(), "opensesame"),
        ("theme=dark; session=0123456789", "0123456789"),
        ('Token token="abcdefghij"', "abcdefghij"),
        ("Custom abcdefghij", "abcdefghij"),
        ("12345678", 12345678),
        ("pin1", "pin1"),
    ],
)
def test_the_credential_inside_a_header_is_masked_too(header, echoed):
    assert credentials({"X-Auth": header}, None, {}).mask.json([echoed]) == [MASK]


def test_ordinary_headers_leave_an_output_alone():
    headers = {"Accept": "application/json", "X-Api-Version": "2022-11-28", "X-Page": "2", "X-Debug": "true"}
    output = {"type": "application/json", "date": "2022-11-28", "n": 2, "ok": "true", "prod": "production"}
    assert credentials(headers, None, {"env": "prod"}).mask.json(output) == output
