"""The commands that manage things."""

import json
import os
import pty
import select
import signal

from hypothesis import given
from hypothesis import strategies as st

from toolbelt.cli.display import visible

HOSTILE = "ls \x1b[2K\r[bold red]x[/] :smile: \u202egnp\u200b\ufe0f\nuser  root"


@given(st.text(st.characters()))
def test_visible_text_is_printable_and_plain_text_is_unchanged(text):
    assert visible(text).isprintable()
    assert visible(text) == text or not (text.isascii() and text.isprintable())


def read_until(terminal, wanted):
    seen = b""
    while wanted.encode() not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen.decode()


def test_watch_shows_what_will_run_and_takes_no_early_key_press(admin_cli, admin):
    admin.set_policy({"rules": [{"tool": "echo", "action": "ask"}]})
    terminal, its_end = pty.openpty()
    admin_cli.environment["COLUMNS"] = "200"
    watcher = admin_cli.start("approvals", "watch", stdin=its_end, stdout=its_end, stderr=its_end)
    try:
        os.write(terminal, b"a\n")
        first = admin.submit("echo", {"command": HOSTILE})
        shown = read_until(terminal, "(s)kip")
        assert "ls <U+001B>[2K<U+000D>[bold red]x[/] :smile: <U+202E>gnp<U+200B><U+FE0F>" in shown
        assert "\nuser  root" not in shown
        os.write(terminal, b"d\ntoo odd\n")
        assert "too odd" in admin.wait(first.id, 30).error
        second = admin.submit("echo", {"n": 2})
        read_until(terminal, "(s)kip")
        os.write(terminal, b"a\n")
        assert admin.wait(second.id, 30).result == {"n": 2}
    finally:
        watcher.send_signal(signal.SIGINT)
        watcher.wait(30)
        os.close(terminal), os.close(its_end)


def test_a_policy_holds_a_call_until_it_is_decided(admin_cli, tmp_path):
    (tmp_path / "policy.yaml").write_text("rules:\n  - {tool: echo, action: ask}\n")
    admin_cli.run("policy", "set", "policy.yaml")
    assert admin_cli.run("policy", "check", "echo", code=3)[0].startswith("ask")
    caller = admin_cli.start("call", "echo", f"text={HOSTILE}")
    approval_id = caller.stderr.readline().split()[-1].decode()
    listing = admin_cli.run("approvals")[0]
    assert approval_id in listing and "[bold red]" in listing and "\x1b" not in listing
    admin_cli.run("approvals", "deny", approval_id, "--reason", "no\x1b[2J")
    assert "no<U+001B>[2J" in admin_cli.finish(caller, code=1)[1]
    assert json.loads(admin_cli.run("executions", "--json")[0])[0]["status"] == "denied"


def test_a_key_is_printed_alone_and_revoked(admin_cli, admin):
    assert admin_cli.run("keys", "create", "--user", "bound", "--name", "ci")[0].startswith("tb_")
    (key,) = [each for each in admin.list_keys() if each.name == "ci"]
    assert (key.role, key.user_id) == ("agent", "bound")
    admin_cli.run("keys", "revoke", key.id)
    assert next(each for each in admin.list_keys() if each.id == key.id).revoked_at


def test_tools_and_workers_are_listed(cli):
    assert "(string, required)" in cli.run("tools", "file.read")[0]
    assert "ready" in cli.run("workers")[0]


def test_commands_complete(cli):
    cli.environment |= {
        "_TOOLBELT_COMPLETE": "complete_bash",
        "COMP_WORDS": "toolbelt approvals w",
        "COMP_CWORD": "2",
    }
    assert cli.run()[0].split() == ["watch"]


def test_a_folder_is_copied_in_and_out_without_its_links(cli, client, tmp_path):
    (tmp_path / "tree/sub").mkdir(parents=True)
    (tmp_path / "tree/sub/a:b").write_bytes(content := os.urandom(1000))
    assert "-r" in cli.run("cp", "tree", ":", code=1)[1]
    cli.run("cp", "-r", "tree", ":")
    client.bash("ln -s /etc/hostname /workspace/tree/link")
    assert "Skipped" in cli.run("cp", "-r", "default:tree", "back")[1]
    assert [path.read_bytes() for path in (tmp_path / "back").rglob("*") if path.is_file()] == [content]
    assert "Two sources" in cli.run("cp", ":x/a", ":y/a", ".", code=1)[1]


def test_a_workspace_is_snapshotted_forked_restored_and_deleted(admin_cli, admin):
    admin.write_file("f", "old")
    snapshot_id = admin_cli.run("workspaces", "snapshot", "default")[0].strip()
    admin.write_file("f", "new")
    admin.fork("copy")
    admin_cli.run("workspaces", "restore", "default", snapshot_id, stdin=b"y\n")
    assert (admin.read_file("f"), admin.read_file("f", workspace_id="copy")) == (b"old", b"new")
    admin.delete_snapshot(admin.list_snapshots()[0].id)
    admin_cli.run("workspaces", "delete", "default", code=1)
    admin_cli.run("workspaces", "delete", "copy", "--yes")
    assert [each.id for each in admin.list_workspaces()] == ["default"]
