import subprocess
import sys
import zipfile

from tests.stack import Stack, User


def toolbelt(stack, *arguments):
    command = [sys.executable, "-m", "toolbelt", *arguments]
    return subprocess.run(command, env=stack.environment(), capture_output=True, text=True)


def test_a_live_backup_moves_sqlite_to_postgresql_and_back_beside_the_original(
    docker_host, postgres, tmp_path
):
    first, second = tmp_path / "first.zip", tmp_path / "second.zip"
    with Stack(pool_size=0) as original:
        user = original.user()
        made = user.call("bash", command=r"echo kept > f; chmod 700 f; ln -s f l; printf 'a\0'")
        user.result("memory", operation="write", key="k", value="v")
        upload = user.post("/api/v1/uploads", files={"file": ("a.bin", b"\0\xff")}).json()["uploadId"]
        rules = [{"tool": "shell.exec", "action": "ask"}]
        assert user.put("/api/v1/policy", json={"rules": rules}).is_success
        pending = user.execute("shell.exec", {"command": "touch twice"}).json()["execution_id"]
        assert toolbelt(original, "backup", first).returncode == 0
        assert first.stat().st_mode & 0o077 == 0
        assert "in use" in toolbelt(original, "restore", first).stderr
        user.result("bash", command="echo later > f")

        copy = Stack(database_url=postgres.new_database(), pool_size=0)
        assert toolbelt(copy, "restore", first).stderr == ""
        with copy, User(copy.url, user.key, user.organization_id, user.user_id) as moved:
            reply = moved.call("bash", command="cat l; stat -c %a f")
            assert (reply["result"]["stdout"], "backup" in reply["notice"]) == ("kept\n700\n", True)
            assert moved.wait(made["execution_id"])["result"]["stdout"] == "a\0"
            assert moved.wait(pending)["status"] == "failed"
            assert moved.result("memory", operation="read", key="k")["value"] == "v"
            assert moved.get(f"/api/v1/uploads/{upload}").content == b"\0\xff"
            assert moved.execute("shell.exec", {"command": "true"}).status_code == 202
            assert toolbelt(copy, "backup", second).returncode == 0
        assert user.result("bash", command="cat f")["stdout"] == "later\n"

    back = Stack(workers=0)
    assert toolbelt(back, "restore", second).stderr == ""
    with back, User(back.url, user.key, user.organization_id, user.user_id) as returned:
        assert returned.get(f"/api/v1/uploads/{upload}").content == b"\0\xff"


def test_generated_keys_travel_and_a_damaged_backup_changes_nothing(tmp_path):
    source, target = Stack(operator_key="", secret_keys=""), Stack(operator_key="", secret_keys="")
    source.settings["data_dir"], target.settings["data_dir"] = tmp_path / "source", tmp_path / "target"
    source.folder.rmdir(), target.folder.rmdir()
    whole, damaged = tmp_path / "whole.zip", tmp_path / "damaged.zip"
    assert "no installation" in toolbelt(source, "backup", whole).stderr
    assert [toolbelt(source, *command).stderr for command in (["migrate"], ["backup", whole])] == ["", ""]
    with zipfile.ZipFile(whole) as good, zipfile.ZipFile(damaged, "w") as bad:
        for name in set(good.namelist()) - {"tables/workspaces.jsonl"}:
            bad.writestr(name, good.read(name))
    assert "not a whole Toolbelt backup" in toolbelt(target, "restore", damaged).stderr
    assert toolbelt(target, "restore", whole).stderr == ""
    for name in ("operator.key", "secret.key"):
        assert (tmp_path / "target" / name).read_text() == (tmp_path / "source" / name).read_text()
