import json
import signal

import docx
import pytest

from tests.convert.documents import pdf, saved, slow_pdf
from tests.stack import Stack, eventually
from tests.web.sites import Answer, Site, redirect

LONG = "".join(f"Line {number} of the café's long 日本語 story\n" for number in range(12_000))
NOTE = "\n\n[Output truncated"


def upload(user, content, name="file"):
    response = user.post("/api/v1/uploads", files={"file": (name, content)})
    assert response.status_code == 200, response.text
    return response.json()["uploadId"]


def next_event(user, execution_id, name):
    with user.stream("GET", f"/api/v1/executions/{execution_id}/events") as response:
        lines = response.iter_lines()
        assert f"event: {name}" in lines
        return json.loads(next(line for line in lines if line.startswith("data: "))[6:])


@pytest.fixture(scope="module")
def user(service):
    """One organisation, so that one warm sandbox serves these tests."""
    return service.user()


@pytest.fixture
def site():
    with Site() as site:
        yield site


def test_an_upload_is_converted_and_can_then_be_searched(user):
    document = docx.Document()
    document.add_heading("Quarterly report")
    document.add_paragraph("Revenue from zeppelins increased.")
    upload_id = upload(user, saved(document))
    assert user.result("document_to_markdown", uploadId=upload_id) == {
        "markdown": "# Quarterly report\n\nRevenue from zeppelins increased.",
        "truncated": False,
        "title": "Quarterly report",
        "format": "docx",
        "sourceUrl": None,
        "warnings": [],
    }
    found = eventually(lambda: user.result("web_search", query="zeppelins", mode="indexed"))
    assert found[0]["url"] == f"upload:{upload_id}"


def test_long_text_is_cut_kept_whole_and_paged_without_converting_again(user):
    upload_id = upload(user, LONG.encode())
    pages = [user.result("document_to_markdown", uploadId=upload_id)]
    assert pages[0]["markdown"].startswith(LONG[:30_000] + NOTE)
    while pages[-1]["truncated"]:
        pages.append(user.result("document_to_markdown", uploadId=upload_id, offset=pages[-1]["next_offset"]))
    assert "".join(page["markdown"].partition(NOTE)[0] for page in pages) == LONG
    (artifact_id,) = {page["artifactId"] for page in pages}
    assert user.get(f"/api/v1/artifacts/{artifact_id}").text == LONG
    assert user.result("document_to_markdown", artifactId=artifact_id)["markdown"].startswith(LONG[:100])
    assert "past the end" in user.call("document_to_markdown", uploadId=upload_id, offset=10**9)["error"]

    user.delete(f"/api/v1/artifacts/{artifact_id}")
    assert user.result("document_to_markdown", uploadId=upload_id, offset=7)["markdown"].startswith(
        LONG[7:99]
    )
    user.delete(f"/api/v1/uploads/{upload_id}")
    assert user.call("document_to_markdown", uploadId=upload_id, offset=7)["error_code"] == "not_found"


@pytest.mark.parametrize(("length", "truncated"), [(30_000, False), (30_001, True)])
def test_the_cut_comes_after_thirty_thousand_characters(user, length, truncated):
    result = user.result("document_to_markdown", uploadId=upload(user, "é".encode() * length))
    assert (result["truncated"], "artifactId" in result) == (truncated, truncated)


def test_a_workspace_file_is_paged_until_it_changes(user):
    user.result("file.write", path="story.txt", content=LONG)
    first = user.result("document_to_markdown", path="story.txt")
    second = user.result("document_to_markdown", path="/workspace/story.txt", offset=30_000)
    assert second["artifactId"] == first["artifactId"]
    user.result("file.write", path="story.txt", content=LONG.replace("Line", "Verse"))
    assert "Verse" in user.result("document_to_markdown", path="story.txt", offset=30_000)["markdown"]


def test_a_workspace_file_past_the_limit_is_refused(user):
    user.result("bash", command=f"truncate --size {(200 << 20) + 1} huge.pdf")
    assert "200 MB" in user.call("document_to_markdown", path="huge.pdf")["error"]


def test_a_denied_path_is_denied_through_a_link(service):
    user = service.user()
    user.result("bash", command="mkdir priv; echo secret > priv/k; ln -s priv/k open.txt")
    user.put("/api/v1/policy", json={"rules": [{"filePath": "/workspace/priv/*", "action": "deny"}]})
    for path in ("priv/k", "pub/../priv/k", "open.txt"):
        assert user.execute("document_to_markdown", {"path": path}).status_code == 403


def test_another_users_upload_is_not_found(service, user):
    other = service.user(organization_id=user.organization_id, user_id="other")
    assert other.call("document_to_markdown", uploadId=upload(user, b"Hello"))["error_code"] == "not_found"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Missing 'uploadId'"),
        ({"uploadId": "a", "path": "b"}, "only one"),
        ({"path": "a", "encoding": "x"}, "utf-8"),
    ],
)
def test_bad_arguments_are_explained(user, arguments, cause):
    assert cause in user.call("document_to_markdown", **arguments)["error"]


def test_a_url_gives_whatever_format_it_serves(trusted_user, site):
    site.routes = {
        "/old": redirect("/docs/page"),
        "/docs/page": Answer(
            "<h1>Привет</h1><a href='next'>on</a>".encode("koi8-r"),
            headers={"Content-Type": "text/html; charset=koi8-r"},
        ),
        "/paper": Answer(pdf(["Findings of the survey"]), headers={"Content-Type": "text/html"}),
        "/long": Answer(LONG),
    }
    page = trusted_user.result("url_to_markdown", url=f"{site.url}/old")
    assert page["markdown"].split() == ["#", "Привет", f"[on]({site.url}/docs/next)"]
    assert page["sourceUrl"] == f"{site.url}/docs/page"
    assert trusted_user.result("url_to_markdown", url=f"{site.url}/paper")["format"] == "pdf"
    assert "Findings of the survey" in trusted_user.result("web_fetch", url=f"{site.url}/paper")["text"]
    assert "HTTP 404" in trusted_user.call("url_to_markdown", url=f"{site.url}/gone")["error"]

    trusted_user.result("url_to_markdown", url=f"{site.url}/long")
    site.seen.clear()
    later = trusted_user.result("url_to_markdown", url=f"{site.url}/long", offset=30_000)
    assert later["markdown"].startswith(LONG[30_000:60_000]) and not site.seen


def test_a_url_goes_through_the_egress_guard(user, site):
    assert user.call("url_to_markdown", url=site.url)["error_code"] == "egress_blocked"
    assert not site.seen


def test_a_long_conversion_reports_pages_and_can_be_cancelled_or_time_out(user):
    arguments = {"uploadId": upload(user, slow_pdf())}
    execution_id = user.submit("document_to_markdown", arguments)
    progress = next_event(user, execution_id, "progress")
    assert (progress["total"], progress["unit"]) == (200, "pages")
    assert user.post(f"/api/v1/executions/{execution_id}/cancel").json()["status"] == "cancelled"
    assert user.execute("document_to_markdown", arguments, timeout=1).json()["error_code"] == "timeout"


def test_a_backlog_delays_neither_the_shell_nor_another_organisation(service, user):
    busy = service.user()
    arguments = {"uploadId": upload(busy, slow_pdf(1))}
    backlog = [busy.submit("document_to_markdown", arguments) for _ in range(100)]
    try:
        assert user.result("bash", command="echo hi")["stdout"] == "hi\n"
        assert user.result("document_to_markdown", uploadId=upload(user, b"Hello"))["markdown"] == "Hello"
        waiting = busy.get("/api/v1/executions", params={"status": "queued", "limit": 200}).json()["data"]
        assert len(waiting) > 50
    finally:
        for execution_id in reversed(backlog):
            busy.post(f"/api/v1/executions/{execution_id}/cancel")


def test_a_conversion_runs_again_on_a_worker_for_conversions_alone_when_its_own_dies():
    with Stack(workers=0) as stack:
        doomed, user = stack.start_worker(queues="convert"), stack.user()
        execution_id = user.submit("document_to_markdown", {"uploadId": upload(user, slow_pdf(4))})
        next_event(user, execution_id, "progress")
        doomed.send_signal(signal.SIGKILL)
        stack.start_worker(queues="convert")
        execution = user.wait(execution_id)
        assert execution["success"], execution
        assert execution["result"]["markdown"].count("annual meeting") == 4 * 8
