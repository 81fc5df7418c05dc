"""`http.get`, `http.post` and the guarded fetch under them."""

import asyncio
import base64
import gzip
import itertools
import json
import ssl
import threading
import tracemalloc
import zlib
from contextlib import aclosing
from dataclasses import replace

import httpx2
import pytest
import trustme

from tests.web.sites import Answer, Site, redirect
from toolbelt.convert.converter import MAX_DOCUMENT_BYTES
from toolbelt.egress.fetch import MAX_BODY_BYTES, Request
from toolbelt.egress.guarded import MAX_REDIRECTS
from toolbelt.egress.transport import GuardedTransport
from toolbelt.errors import InvalidArguments, PolicyDenied, ToolError
from toolbelt.identity import Owner


async def test_a_missing_page_is_a_result(run, site):
    outcome = await run("http.get", url=f"{site.url}/none", headers={"X-Count": 3})
    assert outcome.success
    assert (outcome.result["status"], outcome.result["body"]) == (404, "missing")
    assert site.seen[0].headers["X-Count"] == "3"


@pytest.mark.parametrize(
    ("arguments", "content_type", "sent"),
    [
        ({"body": {"a": [1]}}, "application/json", b'{"a": [1]}'),
        ({"body": '{"a":1}'}, "application/json", b'{"a":1}'),
        ({"body": "né"}, "text/plain; charset=utf-8", "né".encode()),
        ({"body": "a=1", "headers": {"content-type": "x/y"}}, "x/y", b"a=1"),
        ({}, None, b""),
    ],
)
async def test_post_sends_its_body(run, site, arguments, content_type, sent):
    await run("http.post", url=site.url, **arguments)
    [seen] = site.seen
    assert (seen.method, seen.headers["Content-Type"], seen.body) == ("POST", content_type, sent)
    assert seen.headers["Content-Length"] == str(len(sent))


@pytest.mark.parametrize(
    ("content_type", "text", "encoding"),
    [
        ("text/plain; charset=Shift_JIS", "日本語", "shift_jis"),
        ('text/plain; charset="ISO-8859-1"', "café €", "cp1252"),
        ("text/html", '<meta charset="koi8-r">Привет', "koi8-r"),
        ("application/xml", '<?xml version="1.0" encoding="windows-1250"?><a>Łódź</a>', "cp1250"),
        ("text/plain", "naïve", "utf-16"),
        ("application/json", '"naïve"', "utf-8-sig"),
        ("text/plain; charset=zlib", "naïve", "utf-8"),
    ],
)
async def test_declared_charsets_are_honoured(run, site, content_type, text, encoding):
    site.routes["/"] = Answer(text.encode(encoding), headers={"Content-Type": content_type})
    assert (await run("http.get", url=site.url)).result["body"] == text


async def test_a_binary_reply_loses_nothing(run, site):
    site.routes["/"] = Answer(data := bytes(range(256)), headers={"Content-Type": "image/png"})
    result = (await run("http.get", url=site.url)).result
    assert (result["encoding"], base64.b64decode(result["body"])) == ("base64", data)


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
async def test_compressed_replies_are_unpacked(run, site, coding, compress):
    site.routes["/"] = Answer(compress(b"hello"), headers={"Content-Encoding": coding})
    assert (await run("http.get", url=site.url)).result["body"] == "hello"


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (Answer(gzip.compress(b"hello")[:-6], headers={"Content-Encoding": "gzip"}), "bad_reply"),
        (Answer(b"\x0b\x02\x80hello\x03", headers={"Content-Encoding": "compress"}), "bad_reply"),
        (Answer(b"half", headers={"Content-Length": "8"}, hang_up=True), "connection_failed"),
        (redirect("file:///etc/passwd"), "bad_reply"),
        (lambda seen: None, "connection_failed"),
    ],
)
async def test_a_broken_reply_is_an_error_and_not_a_short_body(run, site, answer, code):
    site.routes["/"] = answer
    assert (await run("http.get", url=site.url)).error_code == code


async def test_a_reply_may_reach_the_limit_but_not_pass_it(run, site):
    site.routes["/at"] = Answer(b"a" * MAX_BODY_BYTES)
    site.routes["/past"] = Answer(iter([b"a" * MAX_BODY_BYTES, b"a"]))
    assert len((await run("http.get", url=f"{site.url}/at")).result["body"]) == MAX_BODY_BYTES
    assert "limit of 10 MB" in (await run("http.get", url=f"{site.url}/past")).error


async def test_a_compression_bomb_is_refused_before_it_is_unpacked(run, site):
    bomb = gzip.compress(gzip.compress(bytes(1 << 20)) * 4000)
    site.routes["/"] = Answer(bomb, headers={"Content-Encoding": "gzip, gzip"})
    tracemalloc.start()
    outcome = await run("http.get", url=site.url)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.error_code == "too_large"
    assert peak_bytes < 3 * MAX_BODY_BYTES


async def test_a_download_streams_up_to_its_limit(call, site):
    site.routes["/"] = Answer(itertools.repeat(bytes(1 << 20)))
    request, size = Request(site.url, stream=True, max_bytes=MAX_DOCUMENT_BYTES), 0
    with pytest.raises(ToolError, match="200 MB"):
        async with aclosing(await call.backends.fetch(call, request)) as reply:
            async for chunk in reply.chunks():
                size += len(chunk)
    assert MAX_DOCUMENT_BYTES - (1 << 20) < size <= MAX_DOCUMENT_BYTES


async def test_a_dripping_reply_meets_the_time_limit_and_is_hung_up_on(run, call, site):
    hung_up = threading.Event()

    def drip():
        try:
            while not hung_up.wait(0.01):
                yield b"."
        finally:
            hung_up.set()

    site.routes["/"] = lambda seen: Answer(drip())
    call.timeout_seconds = 0.2
    assert (await run("http.get", url=site.url)).error_code == "timeout"
    assert await asyncio.to_thread(hung_up.wait, 10)


async def test_redirects_are_followed_up_to_the_limit(run, site):
    site.routes |= {f"/{n + 1}": redirect(str(n)) for n in range(MAX_REDIRECTS + 1)} | {"/0": Answer("end")}
    result = (await run("http.get", url=f"{site.url}/{MAX_REDIRECTS}")).result
    assert (result["body"], result["url"]) == ("end", f"{site.url}/0")
    assert (await run("http.get", url=f"{site.url}/{MAX_REDIRECTS + 1}")).error_code == "too_many_redirects"


@pytest.mark.parametrize(
    ("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"x")]
)
async def test_a_redirected_post_follows_the_status(run, site, status, method, body):
    site.routes["/"] = redirect("/next", status)
    await run("http.post", url=site.url, body="x")
    assert (site.seen[1].method, site.seen[1].body) == (method, body)


async def test_credentials_follow_a_redirect_only_within_their_origin(run):
    with Site("a.test") as first, Site("b.test") as second:
        first.routes = {"/": redirect("/here"), "/here": redirect(f"{second.url}/away")}
        second.routes["/away"] = redirect(f"{first.url}/back")
        url = first.url.replace("//", "//ann:pw@")
        await run("http.get", url=url, headers={"X-Key": "k", "Cookie": "c=1", "Accept": "a/b"})
    names = ("X-Key", "Cookie", "Authorization", "Accept")
    here, back, away = ([seen.headers[name] for name in names] for seen in (*first.seen[1:], *second.seen))
    assert here == ["k", "c=1", "Basic YW5uOnB3", "a/b"]
    assert away == back == [None, None, None, "a/b"]


async def test_a_redirect_to_a_host_that_policy_denies_is_refused(run, gate):
    gate.hosts.add("b.test")
    with Site("a.test") as allowed, Site("b.test") as denied:
        allowed.routes["/"] = redirect(denied.url)
        assert (await run("http.get", url=allowed.url)).error_code == "policy_denied"
    assert denied.seen == []


async def test_a_redirect_to_an_untrusted_address_is_refused(run, site):
    with Site(address="127.0.0.2") as private:
        site.routes["/"] = redirect(private.url)
        assert (await run("http.get", url=site.url)).error_code == "egress_blocked"
    assert private.seen == []


async def test_a_name_whose_address_changes_is_judged_and_reached_at_the_same_one(run, names):
    names["shifty.test"] = iter([["127.0.0.1"], ["127.0.0.2"]])
    with Site("shifty.test") as first, Site(address="127.0.0.2", port=first.server_port) as second:
        assert (await run("http.get", url=first.url)).success
        assert (await run("http.get", url=first.url)).error_code == "egress_blocked"
    assert (len(first.seen), second.seen) == (1, [])


async def test_a_kept_connection_serves_one_organisation_and_obeys_a_new_policy(call, gate, site):
    site.routes["/"] = Answer(headers={"Set-Cookie": "session=1"})
    fetch, request = call.backends.fetch, Request(site.url)
    for caller in (call, call, replace(call, owner=Owner("other", "bob"))):
        await fetch(caller, request)
    first, again, other = (seen.client_port for seen in site.seen)
    assert first == again != other
    assert not any(seen.headers["Cookie"] for seen in site.seen)
    gate.hosts.add("127.0.0.1")
    with pytest.raises(PolicyDenied):
        await fetch(call, request)


@pytest.mark.parametrize(("tool", "requests"), [("http.get", 3), ("http.post", 2)])
async def test_only_a_read_is_sent_again_when_a_kept_connection_dies(run, site, tool, requests):
    answers = iter([Answer(), None, Answer()])
    site.routes["/"] = lambda seen: next(answers)
    await run(tool, url=site.url)
    assert (await run(tool, url=site.url)).success == (tool == "http.get")
    assert len(site.seen) == requests


async def test_headers_cannot_add_lines_or_change_the_host(run, site):
    outcome = await run("http.get", url=site.url, headers={"X-Key": "secret\r\nX-Evil: 1"})
    assert outcome.error_code == "invalid_arguments"
    assert "secret" not in outcome.error
    await run("http.get", url=site.url, headers={"Host": "denied.test"})
    assert [seen.headers["Host"] for seen in site.seen] == [f"127.0.0.1:{site.server_port}"]


@pytest.mark.parametrize("url", ["", "a.test/page", "file:///etc/passwd", "http://", "http://a.test:99999"])
async def test_what_is_not_a_web_address_is_refused(run, url):
    with pytest.raises(InvalidArguments, match="Invalid 'url'"):
        await run("http.get", url=url)


async def test_an_unknown_name_and_a_closed_port_are_told_apart(run):
    with Site() as closed:
        pass
    assert "nothing is listening" in (await run("http.get", url=closed.url)).error
    assert (await run("http.get", url="http://unknown.test")).error_code == "dns_error"


async def test_a_certificate_must_be_trusted_and_match_the_name(run, monkeypatch):
    ca = trustme.CA()
    with Site("a.test", ca=ca) as site:
        assert (await run("http.get", url=site.url)).error_code == "tls_error"
        context = ssl.create_default_context(cadata=ca.cert_pem.bytes().decode())
        monkeypatch.setattr("toolbelt.egress.transport.tls_context", lambda: context)
        assert (await run("http.get", url=site.url)).result["status"] == 404
        assert (await run("http.get", url=site.url.replace("a.test", "b.test"))).error_code == "tls_error"


async def test_another_client_can_use_the_same_guard(backends, gate, site):
    site.routes["/"] = lambda seen: Answer(json.loads(seen.body))
    async with httpx2.AsyncClient(transport=GuardedTransport(backends.fetch.guard, "acme", gate)) as client:
        assert (await client.post(site.url, json=[1])).json() == [1]
        with Site(address="127.0.0.2") as private, pytest.raises(ToolError, match="TRUSTED_HOSTS"):
            await client.get(private.url)
