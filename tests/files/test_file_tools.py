"""The file tools, the editor and `system.*`, through the service."""

import base64
import json

import pytest

from sandbox_images.runner import files
from sandbox_images.runner.channel import Failure
from sandbox_images.runner.files.listing import MAX_ENTRIES
from sandbox_images.runner.files.paths import Target
from toolbelt.tools.native.files import MAX_READ_BYTES


def sh(user, command):
    result = user.result("shell.exec", command=command)
    assert result["exit_code"] == 0, result
    return result["stdout"]


def edit(user, command, path="f", **arguments):
    return user.call("str_replace_editor", command=command, path=path, **arguments)


def test_a_file_is_written_read_listed_and_removed(ada):
    text = "é\r\n\0😀"
    assert ada.result("file.write", path="a/b.txt", content=text) == {
        "path": "a/b.txt",
        "written": True,
        "size": 9,
    }
    assert ada.result("file.read", path="/workspace/a/b.txt")["content"] == text
    assert ada.result("file.list", path="a")["entries"] == [
        {"name": "b.txt", "path": "a/b.txt", "is_file": True, "is_dir": False, "is_symlink": False, "size": 9}
    ]
    assert ada.result("file.exists", path="a/b.txt") == {"exists": True, "path": "a/b.txt"}
    assert "not empty" in ada.call("file.remove", path="a")["error"]
    assert ada.result("file.remove", path="a/b.txt") == {"removed": True, "path": "a/b.txt"}
    assert ada.result("file.exists", path="a/b.txt")["exists"] is False
    assert ada.call("file.remove", path="a/b.txt")["error_code"] == "not_found"


def test_bytes_that_are_not_text_are_never_mangled(ada):
    data = bytes(range(256)) * 4000
    ada.result("file.write", path="f", content=base64.encodebytes(data).decode(), encoding="base64")
    assert base64.b64decode(ada.result("file.read", path="f", encoding="base64")["content"]) == data
    assert "Set 'encoding' to base64" in ada.call("file.read", path="f")["error"]
    ada.result("file.write", path="f", content="é", encoding="UTF-16")
    assert ada.result("file.read", path="f", encoding="utf-16")["content"] == "é"


def test_a_write_keeps_the_mode_and_follows_a_link_that_remove_does_not(ada):
    sh(ada, "echo old > f; chmod 750 f; ln -s f l")
    ada.result("file.write", path="l", content="new")
    ada.result("file.remove", path="l")
    assert sh(ada, "ls -A; stat -c %a f; cat f") == "f\n750\nnew"


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("file.read", {"path": "pipe"}, "named pipe"),
        ("file.read", {"path": "/dev/zero"}, "device"),
        ("file.read", {"path": "huge"}, "has 1,073,741,824 bytes"),
        ("file.read", {"path": "just-over"}, "download the file"),
        ("file.read", {"path": "."}, "is a folder"),
        ("file.read", {"path": "loop"}, "loops"),
        ("file.read", {"path": "locked"}, "permission denied"),
        ("file.read", {"path": "a\0"}, "NUL"),
        ("file.list", {"path": "huge"}, "needs a folder"),
        ("file.write", {"path": "pipe", "content": ""}, "named pipe"),
        ("file.write", {"path": "locked", "content": ""}, "read-only"),
        ("file.write", {"path": "new/", "content": ""}, "is a folder"),
        ("file.write", {"path": "/usr/x", "content": ""}, "read-only file system"),
        ("file.write", {"path": "x"}, "Missing 'content' argument"),
        ("file.write", {"path": "x", "content": "a!b=", "encoding": "base64"}, "not base64"),
        ("file.write", {"path": "d/x", "uploadId": "nope"}, "No upload"),
    ],
)
def test_what_cannot_be_done_gets_a_clear_answer_and_leaves_no_trace(ada, tool, arguments, message):
    sizes = f"truncate -s 1G huge; truncate -s {MAX_READ_BYTES + 1} just-over"
    before = sh(ada, f"mkfifo pipe; ln -s loop loop; touch locked; chmod 0 locked; {sizes}; ls -A")
    assert message in ada.call(tool, **arguments)["error"]
    assert sh(ada, "ls -A") == before


def test_the_runners_memory_and_descriptors_are_out_of_reach(ada):
    sh(ada, "ln -s /proc/self own")
    for path in ("/proc/self/mem", "/proc/1/environ", "/proc/thread-self/maps", "own/fd/3", "own/fd"):
        for tool in ("file.read", "file.write", "file.list"):
            assert ada.call(tool, path=path, content="x")["error_code"] == "permission_denied", (tool, path)
    assert "MemTotal" in ada.result("file.read", path="/proc/meminfo")["content"]


def test_a_listing_is_bounded_and_survives_any_name(ada):
    sh(ada, f"mkdir many; cd many; seq {MAX_ENTRIES} | xargs touch; touch \"$(printf '0\\377')\"")
    listing = ada.result("file.list", path="many")
    assert (len(listing["entries"]), listing["truncated"]) == (MAX_ENTRIES, True)
    assert listing["entries"][0]["name"] == "0\ufffd"


def test_the_editor_keeps_other_bytes_and_its_history_out_of_sight(ada):
    sh(ada, r"printf 'k=1\r\n\351\r\n' > f; chmod +x f; ln -s /tmp l")
    assert edit(ada, "str_replace", old_str="1", new_str="2\nj=3")["result"].startswith("Edited f\n1: k=2")
    assert sh(ada, r"printf 'k=2\r\nj=3\r\n\351\r\n' | cmp - f && test -x f") == ""
    assert [entry["name"] for entry in ada.result("file.list")["entries"]] == ["f", "l"]
    assert ada.call("file.list", path=".toolbelt/undo")["error_code"] == "permission_denied"
    assert edit(ada, "create", "l/new", file_text="")["error_code"] == "outside_workspace"
    assert edit(ada, "undo")["success"]
    assert sh(ada, r"printf 'k=1\r\n\351\r\n' | cmp - f && test -x f") == ""


def test_a_denied_path_is_denied_however_it_is_reached(ada):
    sh(ada, "mkdir priv pub; echo secret > priv/k; ln -s ../priv/k pub/link; ln -s priv dir")
    ada.put("/api/v1/policy", json={"rules": [{"filePath": "/workspace/priv/*", "action": "deny"}]})
    for path in ("priv/k", "pub/../priv/k", "pub/link", "dir/k"):
        assert ada.execute("file.read", {"path": path}).status_code == 403
        assert ada.execute("file.write", {"path": path, "content": ""}).status_code == 403
        assert ada.execute("str_replace_editor", {"command": "view", "path": path}).status_code == 403
        assert ada.get(f"/api/v1/workspaces/default/files/{path}").status_code == 403
        assert ada.put(f"/api/v1/workspaces/default/files/{path}", content=b"").status_code == 403
    assert ada.execute("file.remove", {"path": "dir/k"}).status_code == 403
    assert "priv/k" not in edit(ada, "view", ".")["result"]
    assert ada.result("file.write", path="pub/ok", content="")["written"]


def test_a_link_swapped_in_after_a_path_was_judged_fails_the_call(tmp_path):
    root = str(tmp_path.resolve())
    for name in ("pub", "priv"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "k").write_text(name)
    judged, resolved = files.perform(root, {"operation": "resolve", "path": "pub/k"}), Target("pub/k", root)
    (tmp_path / "pub").rename(tmp_path / "gone")
    (tmp_path / "pub").symlink_to("priv")
    with pytest.raises(Failure, match="changed after policy judged it"):
        next(files.read(root, {"path": "pub/k", "judged": judged}))
    with pytest.raises(OSError, match=r"Not a directory|symbolic links"):
        resolved.open()


def test_system_tools_describe_what_user_code_sees(ada):
    code = "import json, os, platform as p; print(json.dumps([p.machine(), p.node(), dict(os.environ)]))"
    arch, hostname, env = json.loads(ada.result("code_execution", language="python", code=code)["stdout"])
    info = ada.result("system.info")
    assert info.pop("pid") > 1
    assert info == {
        "platform": "linux",
        "arch": arch,
        "family": "unix",
        "hostname": hostname,
        "cwd": "/workspace",
    }
    assert ada.result("system.env", key="PATH") == {"key": "PATH", "value": env["PATH"]}
    assert ada.result("system.env", key="TOOLBELT_OPERATOR_KEY")["value"] is None
    assert ada.result("system.env")["env"]["HOME"] == env["HOME"]
