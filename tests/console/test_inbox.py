"""Approvals, in Chromium."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from tests.policy.steps import approval, ask, decide, set_rules


@pytest.fixture
def held(user):
    """Asks for a call, and gives the console's route to it."""

    def hold(tool, **args):
        set_rules(user, {"tool": tool, "action": "ask"})
        asked = ask(user, tool, args)
        return asked, f"approvals/{asked['approval_id']}"

    return hold


def test_a_link_opens_its_approval_across_sign_in_and_approving_runs_it(service, user, held, tab):
    user.result("bash", command="mkdir sub && cd sub")
    asked, route = held("bash", command="pwd")
    approver = service.user("approver", user.organization_id)
    approver.user_id = "Zoë"
    page = tab.sign_in(approver, route)
    for shown in ("pwd", "/workspace/sub", "tool: bash", user.key_id, "in 24 hr"):
        expect(page.get_by_role("article")).to_contain_text(shown)
    page.get_by_role("button", name="Approve and run").click()
    expect(page.locator(".ending")).to_contain_text("Approved byZoë")
    assert user.wait(asked["execution_id"])["result"]["stdout"] == "/workspace/sub\n"


def test_a_new_request_appears_and_is_denied_by_keyboard_alone(user, held, tab):
    page = tab.sign_in(user)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    asked, _ = held("echo", text="hello")
    expect(page.locator(".requests a")).to_be_visible()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("article")).to_be_focused()
    expect(page.get_by_role("button", name="Deny")).to_be_visible()
    for key in ("Tab", "Tab", *"no", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".ending")).to_contain_text("Denied by")
    assert user.wait(asked["execution_id"])["error"] == "An approver denied the call: no"


def test_a_decision_made_elsewhere_replaces_the_buttons(user, held, tab):
    asked, route = held("echo")
    page = tab.sign_in(user, route)
    expect(page.get_by_role("button", name="Deny")).to_be_visible()
    decide(user, asked, "deny", reason="<b>late</b>")
    expect(page.locator(".ending")).to_contain_text("<b>late</b>")
    expect(page.get_by_role("button", name="Deny")).to_have_count(0)


def test_an_edit_is_a_diff_of_the_text_that_will_be_written(user, held, tab):
    edit = {"command": "str_replace", "path": "a.py", "old_str": "a\nb\nc\nd"}
    page = tab.sign_in(user, held("str_replace_editor", **edit, new_str="a\nB\nc\nd\ne")[1])
    expect(page.locator(".diff .line")).to_have_text(["a", "b", "B", "c", "d", "e"])
    expect(page.locator(".removed")).to_have_text(["b"])
    expect(page.locator(".added")).to_have_text(["B", "e"])
    tab.go(held("str_replace_editor", **edit, new_str="", insert_text="other")[1])
    expect(page.locator(".added")).to_have_text(["other"])


def test_a_diff_gives_back_both_texts(tab):
    page, texts = tab.go(), st.text("ab\n", max_size=30)

    @given(texts, texts)
    @settings(max_examples=60)
    def check(old, new):
        rows = page.evaluate("async texts => (await import('/console/diff.js')).diff(...texts)", [old, new])
        for text, other in ((old, "added"), (new, "removed")):
            assert "\n".join(row["text"] for row in rows if row["kind"] != other) == text

    check()
    check.hypothesis.inner_test("a\n" * 2001 + "x", "b\n" * 2001 + "y")


def test_nothing_in_the_arguments_is_invisible_reordered_or_rounded(user, held, tab):
    text = "a\u202eb\u200b\u200b\r\0\u00a0\U000e0041\u3164\ufe0f p\u0430y"
    arguments = {"text": text, "na\u2066me": [2**63 + 1], "__proto__": "kept", "order": "\u05d0 > \u05d1"}
    page = tab.sign_in(user, held("echo", **arguments)[1])
    marks = ["U+202E", "U+200B ×2", "U+000D", "U+0000", "U+00A0", "U+E0041", "U+3164", "U+FE0F", "\u0430"]
    expect(page.locator("article mark")).to_have_text([*marks, "U+2066"])
    expect(page.get_by_text("holds invisible or look-alike")).to_be_visible()
    expect(page.locator(".line")).to_contain_text([str(2**63 + 1), "kept"])
    lefts = page.locator(".line span span").last.evaluate(
        """({firstChild: text}) => [...text.data].map((_, at) => {
            const range = new Range();
            range.setStart(text, at), range.setEnd(text, at + 1);
            return range.getBoundingClientRect().left;
        })"""
    )
    assert len(lefts) == 5 and lefts == sorted(lefts)


@pytest.mark.parametrize(
    "text", ["x" * 99_999 + "\U0001f600; end", "\n" * 1000 + "end"], ids=["wide", "tall"]
)
def test_long_arguments_cannot_be_approved_until_all_is_shown(user, held, tab, text):
    asked, route = held("echo", text=text)
    page = tab.sign_in(user, route)
    expect(page.locator(".rest")).to_contain_text("more characters not shown")
    page.get_by_role("button", name="Approve and run").click()
    expect(page.get_by_role("alert")).to_contain_text("Show all of it")
    assert approval(user, asked)["status"] == "pending"
    page.keyboard.press("Enter")
    assert "\n".join(page.locator(".line").all_text_contents()) == text
    page.get_by_role("button", name="Approve and run").click()
    assert user.wait(asked["execution_id"])["result"] == {"text": text}


def test_a_flood_of_invisible_characters_or_arguments_is_drawn_in_parts(user, held, tab):
    page = tab.sign_in(user, held("echo", text="a\u200b" * 5001)[1])
    expect(page.locator(".rest")).to_contain_text("2 more characters")
    tab.go(held("echo", **{f"a{number}": 0 for number in range(5000)})[1])
    expect(page.locator(".line")).to_have_count(1000)
    expect(page.locator(".rest")).to_be_visible()


def test_the_operator_follows_a_link_into_its_organisation_and_can_choose_another(service, user, held, tab):
    page = tab.sign_in(service.operator(), held("echo", text="theirs")[1])
    expect(page.get_by_role("article")).to_contain_text("theirs")
    other = service.user()
    other.call("time.now")
    tab.go("executions").get_by_role("button", name=user.organization_id).click()
    expect(page.locator(f"datalist option[value={other.organization_id}]")).to_be_attached()
    page.get_by_label("Organisation").fill(other.organization_id)
    page.keyboard.press("Enter")
    expect(page.locator("tbody a")).to_have_text(["time.now"])


def test_another_organisations_approval_is_not_found(service, held, tab):
    tab.expects("status of 404")
    page = tab.sign_in(service.user(), held("echo")[1])
    expect(page.get_by_role("alert")).to_have_text("Approval request not found")
