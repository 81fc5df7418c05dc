import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from tests.stack import eventually, free_port, stop
from tests.web.sites import Answer, Site
from toolbelt import Client
from toolbelt.client import Output, Unreachable, connection
from toolbelt.client.retries import Retries
from toolbelt.errors import BadRequest, OverCap, ToolbeltError

EXECUTE = "/api/v1/tools/execute"
DONE = Answer({"success": True, "result": 1, "execution_id": "e"})


@pytest.fixture
def site():
    with Site() as site:
        yield site


def in_turn(*answers):
    """None hangs up without an answer."""
    remaining = iter(answers)
    return lambda seen: next(remaining)


def test_a_call_and_a_stream_outlive_a_killed_api_and_run_once(service, regular, client):
    port, usual = free_port(), service.api
    api = service.start_api(port)
    hold = "until [ -e restarted ]; do sleep .05; done"
    try:
        with (
            Client(f"http://127.0.0.1:{port}", regular.key, user_id=regular.user_id) as belt,
            ThreadPoolExecutor() as threads,
        ):
            call = threads.submit(belt.execute, "shell.exec", {"command": f"echo x >>runs; {hold}; cat runs"})
            streamed = belt.submit("shell.exec", {"command": f"echo before; {hold}; echo after"})
            texts = (event.text for event in belt.stream(streamed.id) if isinstance(event, Output))
            assert next(texts) == "before\n"
            eventually(lambda: client.bash("test -e runs").success)
            stop(api, signal.SIGKILL)
            rest = threads.submit(list, texts)
            client.bash("touch restarted")
            api = service.start_api(port)
            assert call.result().result["stdout"] == "x\n"
            assert rest.result() == ["after\n"]
    finally:
        stop(api, signal.SIGKILL)
        service.api = usual


def test_retries_keep_their_key_and_wait_as_told(site, caplog):
    busy = Answer({"error": "busy"}, 429, {"Retry-After": "1"})
    site.routes[EXECUTE] = in_turn(None, Answer("<html>", 502), busy, DONE, DONE)
    with Client(site.url, "key") as client:
        started = time.monotonic()
        assert client.execute("echo").result == 1
        assert time.monotonic() - started >= 1
        client.execute("echo")
    assert "busy" in caplog.text
    keys = [seen.headers["idempotency-key"] for seen in site.seen]
    assert len(set(keys[:4])) == 1 and keys[4] != keys[0]


def test_retry_after_may_be_a_date():
    assert 28 < Retries().pause(60, formatdate(time.time() + 30, usegmt=True)) < 31


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Answer({"error": "cap"}, 429, {"Retry-After": "3600"}), OverCap),
        (Answer({"error": "bad"}, 400), BadRequest),
        (Answer("<html>A sign-in page"), ToolbeltError),
        (Answer(status=302, headers={"Location": "/elsewhere"}), ToolbeltError),
    ],
)
def test_what_a_retry_cannot_mend_is_raised_at_once(site, answer, error):
    site.routes[EXECUTE] = answer
    with Client(site.url, "key") as client, pytest.raises(error):
        client.execute("echo")
    assert len(site.seen) == 1


def test_a_key_is_not_made_twice(site):
    site.routes["/api/v1/admin/keys"] = in_turn(None)
    with Client(site.url, "key") as client, pytest.raises(Unreachable):
        client.create_key("agent")
    assert len(site.seen) == 1


def test_retries_end(site):
    site.routes[EXECUTE] = lambda seen: None
    with Client(site.url, "key", retry_seconds=0.2) as client, pytest.raises(Unreachable, match=site.url):
        client.execute("echo")


def test_a_long_call_outlasts_a_proxy_that_keeps_giving_up(site, monkeypatch):
    monkeypatch.setattr(connection, "HELD_SECONDS", 0)
    site.routes = {EXECUTE: in_turn(*[Answer("", 504)] * 8, DONE), "/healthz": Answer({})}
    with Client(site.url, "key", retry_seconds=0.1) as client:
        assert client.execute("echo").success


def test_a_broken_download_starts_again(site, tmp_path):
    half = Answer(b"12345678", headers={"Content-Length": 99}, hang_up=True)
    site.routes["/api/v1/artifacts/a"] = in_turn(half, Answer(b"whole"))
    with Client(site.url, "key") as client:
        client.get_artifact("a", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"whole"


def test_a_stream_resumes_after_its_last_whole_event(site):
    def frame(id, text):
        return f"id: {id}\nevent: stdout\ndata: {json.dumps({'text': text})}\n\n"

    torn = Answer(frame(1, "a\u2028") + frame(2, "b")[:-1], hang_up=True)
    site.routes["/api/v1/executions/e/events"] = in_turn(torn, Answer(":\n\n" + frame(2, "b")))
    with Client(site.url, "key") as client:
        events = client.stream("e")
        assert [next(events).text, next(events).text] == ["a\u2028", "b"]
    assert [seen.headers["last-event-id"] for seen in site.seen] == [None, "1"]
