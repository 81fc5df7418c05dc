"""Signing in, executions, workers and the playground, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.browser import PHONE
from tests.policy.steps import ask, set_rules
from tests.stack import eventually

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
PICTURES = """
import os, PIL.Image
os.makedirs("outputs", exist_ok=True)
PIL.Image.new("RGB", (30, 20)).save("outputs/a.png")
open("outputs/b.svg", "w").write("<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>")
"""


@pytest.mark.parametrize(
    ("role", "pages"), [("agent", ["Executions", "Playground"]), ("approver", ["Approvals"])]
)
def test_each_role_sees_only_the_pages_it_can_use(service, tab, role, pages):
    page = tab.sign_in(service.user(role))
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(pages)
    expect(tab.go("workers").get_by_text("Workers needs an admin key")).to_be_visible()


def test_a_sign_in_keeps_no_key_and_ends_with_sign_out_or_revocation(user, tab):
    tab.expects("status of 401")
    page = tab.go()
    page.get_by_label("Key").fill("tb_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")

    tab.sign_in(user).reload()
    assert page.evaluate("document.cookie") == "" and user.key not in str(tab.context.storage_state())
    second = tab.context.new_page()
    second.goto(page.url)
    page.get_by_role("button", name=user.organization_id).click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(second.get_by_role("heading", name="Sign in")).to_be_visible()
    second.close()
    assert tab.context.cookies() == []

    tab.sign_in(user)
    user.delete(f"/api/v1/admin/keys/{user.key_id}")
    expect(tab.go("executions").get_by_role("alert")).to_contain_text("Sign in again")


def test_markup_in_output_is_shown_as_text(user, tab):
    printed = user.execute("bash", {"command": f"echo '{MARKUP}'"}, label=MARKUP).json()
    echoed = user.call("echo", **{MARKUP: MARKUP, "artifacts": [{"id": "../admin/keys"}, None]})
    page = tab.sign_in(user, f"executions/{printed['execution_id']}")
    expect(page.locator(".terminal")).to_have_text(MARKUP)
    for route in (
        f"executions/{printed['execution_id']}",
        f"executions/{echoed['execution_id']}",
        "executions",
    ):
        tab.go(route).reload()
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("main script, main img, main [role=alert]")).to_have_count(0)


def test_executions_are_filtered_and_paged(user, tab):
    user.execute("time.now", label="é & b")
    for _ in range(50):
        user.call("echo")
    page = tab.sign_in(user, "executions")
    expect(page.locator("tbody a")).to_have_text(["echo"] * 50)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody a")).to_have_text(["time.now"])
    page.get_by_label("Label").fill("é & b")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Newest")).to_have_count(0)
    expect(page.locator("tbody a")).to_have_text(["time.now"])
    expect(page.get_by_label("Label")).to_be_focused()
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No executions match")).to_be_visible()


def test_output_is_live_resumes_after_a_break_and_the_call_can_be_cancelled(user, tab):
    command = "echo one; until [ -e go ]; do sleep .02; done; echo two >&2; sleep 60"
    execution_id = user.submit("bash", {"command": command}, timeout=90)
    with user.stream("GET", f"/api/v1/executions/{execution_id}/events") as response:
        lines = response.iter_lines()
        start = "\n".join(iter(lines.__next__, 'data: {"text": "one\\n"}')) + '\ndata: {"text": "one\\n"}\n\n'
    tab.page.route("**/events", lambda route: route.fulfill(body=start), times=1)
    page = tab.sign_in(user, f"executions/{execution_id}")
    expect(page.locator(".terminal")).to_have_text("one")
    user.result("file.write", path="go", content="")
    expect(page.locator(".terminal")).to_have_text("one two")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("status")).to_have_text("cancelled")


def test_a_flood_of_output_keeps_the_page_small_and_says_so(user, tab):
    command = "head -c 400000 /dev/zero | tr '\\0' x | fold; until [ -e go ]; do sleep .02; done"
    page = tab.sign_in(user, f"executions/{user.submit('bash', {'command': command})}")
    expect(page.get_by_text("earlier characters scrolled out")).to_be_visible()
    user.result("file.write", path="go", content="")
    expect(page.locator(".exit")).to_contain_text("characters left out of the middle")


@pytest.mark.parametrize("grant", [{}, {"user_id": "boss"}], ids=["free", "bound"])
def test_an_admin_sees_a_users_figure_and_downloads_what_could_run(service, user, tab, grant):
    ran = user.call("code_execution", language="python", code=PICTURES)
    admin = service.user("admin", user.organization_id, "boss")
    admin.key = admin.post("/api/v1/admin/keys", json={"role": "admin", **grant}).json()["key"]
    page = tab.sign_in(admin, f"executions/{ran['execution_id']}")
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 30)
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download b.svg").click()
    assert saved.value.path().read_text().startswith("<svg")


def test_workers_are_listed_under_charts_of_real_calls(user, tab):
    user.call("echo")
    blocker, _ = (user.submit("bash", {"command": command}) for command in ("sleep 30", "true"))
    eventually(lambda: any(step["queue_depth"] for step in user.get("/api/v1/admin/activity").json()["data"]))
    page = tab.sign_in(user, "workers")
    expect(page.locator("tbody")).to_contain_text("ready")
    depth, latency = page.locator(".chart").all()
    expect(depth.locator(".dots")).to_have_attribute("d", re.compile("^M5"))
    expect(latency.locator(".legend")).to_contain_text(re.compile(r"Median[\d.]+ m?s"))
    for _ in range(10):
        latency.get_by_role("group").press("ArrowLeft")
    expect(latency.locator(".legend")).to_contain_text("Median–")
    user.post(f"/api/v1/executions/{blocker}/cancel")


def test_a_page_says_when_the_server_is_away_and_recovers(user, tab):
    tab.expects("ERR_FAILED")
    tab.page.route("**/executions", lambda route: route.abort(), times=1)
    page = tab.sign_in(user, "executions")
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    expect(page.get_by_text("No executions yet")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_playground_has_a_form_for_every_tool_and_obeys_policy(user, tab):
    tab.expects("status of 403")
    set_rules(user, {"command": "rm *", "action": "deny"})
    page = tab.sign_in(user, "playground")
    for tool in user.get("/api/v1/tools").json()["tools"]:
        page.get_by_label("Tool", exact=True).select_option(tool["id"])
        assert set(page.locator("label code").all_text_contents()) == set(tool["input_schema"]["properties"])
    page.get_by_label("Tool", exact=True).select_option("bash")
    for command, shown in (("echo $((6 * 7))", "Output42"), ("rm x", "denied by permission policy")):
        page.get_by_label("command").fill(command)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("main")).to_contain_text(shown)


def test_the_playground_types_each_field_by_a_registered_tools_schema(user, tab):
    properties = {
        "text": {"type": "string", "description": MARKUP},
        "big": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "flag": {"type": "boolean"},
        "level": {"enum": [0, "high"]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "tree": {"$ref": "#/$defs/tree"},
        "free": True,
        "unset": {"type": ["number", "null"]},
    }
    tree = {"type": "object", "properties": {"leaf": {"type": "number"}, "child": {"$ref": "#/$defs/tree"}}}
    schema = {"type": "object", "properties": properties, "$defs": {"tree": tree}}
    project = user.post("/v1/projects", json={"name": "project"}).json()["id"]
    tool = {"name": "mine", "type": "http", "parameters": schema, "execute": {"url": "http://127.0.0.1:9/"}}
    user.post(f"/v1/projects/{project}/tools", json=tool).raise_for_status()
    set_rules(user, {"action": "ask"})

    page = tab.sign_in(user, "playground")
    page.get_by_text("Options").click()
    page.get_by_label("Project").fill(project)
    page.keyboard.press("Tab")
    page.get_by_label("Tool", exact=True).select_option("mine")
    for name, text in {
        "text": "1",
        "big": str(2**53 + 1),
        "tags": "a\nb\n",
        "leaf": "0.5",
        "free": "{",
    }.items():
        page.get_by_label(name, exact=True).first.fill(text)
    page.get_by_label("flag").select_option(label="false")
    page.get_by_label("level").select_option(label="0")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("free is not valid JSON")
    page.get_by_label("free").fill("[null]")
    page.get_by_label("Edit as JSON").check()
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_text("waiting for approval")).to_be_visible()
    [asked] = user.get("/api/v1/beta/approvals").json()["data"]
    scalars = {"text": "1", "big": 2**53 + 1, "flag": False, "level": 0}
    assert asked["arguments"] == scalars | {"tags": ["a", "b"], "tree": {"leaf": 0.5}, "free": [None]}


def test_every_page_fits_a_phone_in_light_and_dark(user, tab):
    set_rules(user, {"action": "ask"})
    asked = ask(user, "echo", {"w" * 200: "w" * 500}, label="w" * 200)
    tab.page.set_viewport_size(PHONE)
    page = tab.sign_in(user)
    routes = {
        "approvals": ".requests",
        f"approvals/{asked['approval_id']}": ".decision",
        "executions": ".calls",
        f"executions/{asked['execution_id']}": ".facts",
        "workers": ".workers",
        "playground": ".tall",
    }
    for route, loaded in routes.items():
        expect(tab.go(route).locator(loaded)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], route
    for scheme, background in (("light", "rgb(246, 247, 249)"), ("dark", "rgb(15, 17, 21)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)
