"""The web tools and the sandbox's proxy, through a running service."""

import gzip
import io

from reportlab.pdfgen.canvas import Canvas

from tests.web.sites import Answer, Site, redirect

HTML = {"Content-Type": "text/html; charset=windows-1252"}
PAGE = """<html><head><title>Café notes</title><style>p { color: red }</style></head><body>
<script>var hidden = 1</script><main><h1>Brewing</h1><p>Steep the oolong for 3 €.</p></main></body></html>"""


def test_a_page_is_read_as_text_and_can_then_be_searched(trusted_user, user, site):
    page = Answer(gzip.compress(PAGE.encode("cp1252")), headers=HTML | {"Content-Encoding": "gzip"})
    site.routes = {"/": redirect("/notes"), "/notes": page}
    result = trusted_user.result("web_fetch", url=site.url)
    text = result.pop("text")
    assert "Steep the oolong for 3 €." in text
    assert not any(word in text for word in ("hidden", "color", "<"))
    assert result == {
        "url": f"{site.url}/notes",
        "status": 200,
        "contentType": HTML["Content-Type"],
        "title": "Café notes",
        "truncated": False,
    }
    [found] = trusted_user.result("web_search", query="oolong", mode="indexed")
    assert (found["title"], found["url"]) == ("Café notes", f"{site.url}/notes")
    assert user.result("web_search", query="oolong", mode="indexed") == []


def test_web_fetch_reads_other_kinds_of_reply(trusted_user, site):
    canvas = Canvas(pdf := io.BytesIO())
    canvas.drawString(72, 720, "Quarterly figures")
    canvas.save()
    site.routes = {"/pdf": Answer(pdf.getvalue()), "/json": Answer({"a": "<b>"}), "/empty": Answer()}

    def fetch(path):
        return trusted_user.result("web_fetch", url=site.url + path)

    assert "Quarterly figures" in fetch("/pdf")["text"]
    assert fetch("/json")["text"].strip() == '{"a": "<b>"}'
    assert fetch("/empty")["text"] == ""
    missing = fetch("/none")
    assert (missing["status"], "HTTP 404" in missing["warnings"][0]) == (404, True)
    assert trusted_user.result("web_search", query="missing", mode="indexed") == []


def test_a_long_text_is_cut_and_paged(trusted_user, site):
    site.routes["/"] = Answer(text := "é" * 50_000 + "!", headers={"Content-Type": "text/plain"})
    first = trusted_user.result("web_fetch", url=site.url)
    rest = trusted_user.result("web_fetch", url=site.url, offset=first["next_offset"])
    assert (len(first["text"]), first["truncated"], rest["truncated"]) == (50_000, True, False)
    assert first["text"] + rest["text"].rstrip() == text
    assert "past the end" in trusted_user.call("web_fetch", url=site.url, offset=60_000)["error"]
    assert "max_chars" in trusted_user.call("web_fetch", url=site.url, max_chars=1_000_001)["error"]


def test_loopback_is_closed_to_every_tool_unless_trusted(trusted_user, user, site):
    curl = f"curl -s --noproxy '' {site.url}"
    for tool in ("http.get", "http.post", "web_fetch"):
        assert user.call(tool, url=site.url)["error_code"] == "egress_blocked"
    assert "TOOLBELT_TRUSTED_HOSTS" in user.call("bash", command=curl)["notice"]
    assert site.seen == []
    assert trusted_user.result("http.get", url=site.url)["body"] == "missing"
    assert trusted_user.result("bash", command=curl)["stdout"] == "missing"


def test_a_redirect_to_a_host_that_the_policy_denies_is_refused(trusted_user, site):
    rules = [{"networkHost": "127.0.0.1", "action": "allow"}, {"networkHost": "127.0.0.2", "action": "deny"}]
    assert trusted_user.put("/api/v1/policy", json={"rules": rules}).status_code == 200
    with Site(address="127.0.0.2") as denied:
        site.routes["/"] = redirect(denied.url)
        for tool in ("http.get", "web_fetch"):
            assert trusted_user.execute(tool, {"url": site.url}).status_code == 403
        assert (
            "networkHost"
            in trusted_user.result("bash", command=f"curl -sL --noproxy '' {site.url}")["stdout"]
        )
    assert (len(site.seen), denied.seen) == (3, [])
