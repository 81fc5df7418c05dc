"""The editor's rules, on a local folder. The sandbox runs the same code: see test_file_tools.py."""

import asyncio
import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_images.runner.channel import Failure
from sandbox_images.runner.files import editor, history
from sandbox_images.runner.files.splices import replacement
from tests.files.folders import names_in
from toolbelt.belt import NativeToolBelt, ToolFailed, ToolRegistry


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def registry(root):
    with NativeToolBelt(registry := ToolRegistry(), workspace_root=root):
        yield registry


@pytest.fixture
def edit(registry):
    def run(command, path="f", **arguments):
        return registry.execute_sync("str_replace_editor", {"command": command, "path": path, **arguments})

    return run


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a", "x\ny", b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\r\nc", "a\nb\n", "", b"c"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nC", b"a\r\nb\nC\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"k=1\n\xe9\n", "1", "2", b"k=2\n\xe9\n"),
        (b"all:\n\tcc a.c\n", "a.c", "b.c", b"all:\n\tcc b.c\n"),
        (b"\xef\xbb\xbfa", "a", r"\1 $& é", b"\xef\xbb\xbf\\1 $& \xc3\xa9"),
        ("é\r\n".encode(), "é", "è", "è\r\n".encode()),
        (b"ab", "a", None, b"b"),
    ],
)
def test_a_replacement_changes_no_other_byte_and_undoes_exactly(edit, root, before, old, new, after):
    (root / "f").write_bytes(before)
    edit("str_replace", old_str=old, new_str=new)
    assert (root / "f").read_bytes() == after
    edit("undo_edit")
    assert (root / "f").read_bytes() == before


@pytest.mark.parametrize(
    ("before", "line", "text", "after"),
    [
        (b"a\r\nb\r\n", 1, "x\ny", b"a\r\nx\r\ny\r\nb\r\n"),
        (b"a\n", 0, "x\n", b"x\na\n"),
        (b"a\n", 1, "x", b"a\nx\n"),
        (b"a", 1, "x", b"a\nx"),
        (b"", 0, "x", b"x\n"),
        (b"\xef\xbb\xbfa\n", 0, "x", b"\xef\xbb\xbfx\na\n"),
    ],
)
def test_inserted_lines_follow_the_style_of_the_file(edit, root, before, line, text, after):
    (root / "f").write_bytes(before)
    edit("insert", insert_line=line, insert_text=text)
    assert (root / "f").read_bytes() == after


@settings(max_examples=400)
@given(st.text("ab\né", max_size=12), st.text("ab\né", min_size=1, max_size=4), st.text("ab\né", max_size=4))
def test_a_replacement_means_the_same_whatever_the_line_ending(text, old, new):
    text += "\n"
    places = sum(text.startswith(old, index) for index in range(len(text)))
    for ending in ("\n", "\r\n"):
        content = text.replace("\n", ending).encode()
        if places == 1:
            result = replacement(content, old.encode(), new.encode()).apply(content)
            assert result == text.replace(old, new).replace("\n", ending).encode()
        else:
            with pytest.raises(Failure, match="more than once" if places else "not found"):
                replacement(content, old.encode(), new.encode())


def test_text_that_would_mix_two_encodings_is_pointed_out(edit, root):
    (root / "f").write_bytes(b"a \xe9")
    assert "UTF-8" not in edit("str_replace", old_str="a", new_str="b")
    assert "the rest of the file is not" in edit("str_replace", old_str="b", new_str="é")


def test_a_script_stays_executable_and_a_link_to_it_stays_a_link(edit, root):
    (root / "f").write_text("echo a\n")
    (root / "f").chmod(0o750)
    (root / "l").symlink_to("f")
    edit("str_replace", "l", old_str="a", new_str="b")
    assert (root / "f").read_text() == "echo b\n"
    assert (root / "f").stat().st_mode & 0o777 == 0o750
    assert (root / "l").is_symlink()


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"all:\n\tcc a\n", {"old_str": "    cc a"}, r"line 2 differs from it only in whitespace.*'\\tcc a"),
        (b"x\ny\nx\n", {"old_str": "x"}, "lines 1, 3"),
        (b"\xe9\n", {"old_str": "\ufffd"}, "not UTF-8"),
        (b"x", {"old_str": ""}, "'old_str' is empty"),
        (b"x", {}, "Missing 'old_str' argument"),
        (b"x", {"old_str": "x", "new_str": "\ud800"}, "Invalid 'new_str'"),
        ("x".encode("utf-16"), {"old_str": "x"}, "is UTF-16"),
        (b"x", {"command": "create", "file_text": ""}, "already exists"),
        (b"x\n", {"command": "insert", "insert_line": 2, "new_str": "y"}, "from 0 to 1"),
        (b"x\n", {"command": "insert", "insert_line": 1}, "Missing 'new_str' argument"),
        (b"x\n", {"command": "view", "view_range": [2, 3]}, "last line, 1"),
        (b"x\n", {"command": "view", "view_range": [0, 1]}, "counted from 1"),
        (b"\0", {"command": "view"}, "binary"),
        (b"x", {"command": "undo"}, "no edit to undo"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(edit, root, content, arguments, message):
    (root / "f").write_bytes(content)
    with pytest.raises(ToolFailed, match=message):
        edit(**{"command": "str_replace"} | arguments)
    assert (root / "f").read_bytes() == content


def test_a_file_just_past_the_limit_is_refused(edit, root):
    (root / "f").touch()
    os.truncate(root / "f", editor.MAX_FILE_BYTES + 1)
    with pytest.raises(ToolFailed, match=r"the limit is .* Use bash"):
        edit("view")


@pytest.mark.parametrize("path", ["l/new", "../new", "/workspace/../new", "dangling", "../root2/new"])
def test_nothing_is_written_outside_the_workspace(edit, root, path):
    (root / "l").symlink_to(root.parent)
    (root / "dangling").symlink_to(root.parent / "new")
    with pytest.raises(ToolFailed, match="outside the workspace"):
        edit("create", path, file_text="x")
    assert names_in(root.parent) == ["root"]


def test_the_history_never_follows_a_link_out_of_the_workspace(edit, root):
    (root / ".toolbelt").symlink_to(root.parent)
    assert "cannot be undone" in edit("create", file_text="x")
    assert names_in(root.parent) == ["root"]


def test_a_view_numbers_lines_and_says_where_to_go_on(edit, root):
    (root / "f").write_bytes(b"\xef\xbb\xbfa\r\n\tb\x0c\r\n\xe9")
    assert edit("view") == "1: a\n2: \tb\x0c\n3: \ufffd"
    assert edit("view", view_range=[2, 2]) == "2: \tb\x0c"
    assert edit("view", view_range=[3, 99]) == edit("view", view_range=[3, -1]) == "3: \ufffd"
    (root / "f").write_text("line\n" * 10_000)
    *shown, note = edit("view").split("\n")
    assert note == f"[Truncated. Pass view_range [{len(shown) + 1}, 10000] for the rest]"
    (root / "f").write_text("x" * 40_000)
    assert edit("view").endswith("[The rest of this line is left out. Read it with bash]")


def test_a_folder_is_shown_two_levels_deep_without_the_history(edit, root):
    for path in ("a/b/c", "d", ".git/config"):
        edit("create", path, file_text="")
    assert edit("view", ".").split("\n") == [".git/", "a/", "a/b/", "d"]


def test_git_does_not_see_the_history(edit, root):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    edit("create", file_text="x")
    assert subprocess.check_output(["git", "status", "--short"], cwd=root) == b"?? f\n"


def test_undo_is_per_file_however_the_path_is_spelt_and_ends_by_removing_it(edit, root):
    edit("create", file_text="1")
    edit("str_replace", "/workspace/f", old_str="1", new_str="2")
    edit("create", "other", file_text="x")
    edit("undo", str(root / "f"))
    assert (root / "f").read_text() == "1"
    edit("undo", "~/f")
    assert names_in(root) == [".toolbelt", "other"]


def test_undo_never_discards_a_change_made_by_something_else(edit, root):
    edit("create", file_text="1")
    (root / "f").write_text("1 and an hour's work")
    with pytest.raises(ToolFailed, match="changed by something else"):
        edit("undo")
    assert (root / "f").read_text() == "1 and an hour's work"


def test_the_history_keeps_only_the_newest_edits_of_the_newest_files(edit, root, monkeypatch):
    (root / "f").write_text("0")
    for number in range(history.MAX_EDITS + 1):
        edit("str_replace", old_str=str(number), new_str=str(number + 1))
    for _ in range(history.MAX_EDITS):
        edit("undo")
    with pytest.raises(ToolFailed, match="no edit to undo"):
        edit("undo")
    assert (root / "f").read_text() == "1"
    monkeypatch.setattr(history, "MAX_FILES", 10)
    for number in range(25):
        edit("create", str(number), file_text="")
    assert len(names_in(root / ".toolbelt/undo")) <= 10
    assert "removed" in edit("undo", "24")


async def test_edits_made_at_once_are_all_kept(registry, root):
    (root / "f").write_text("".join(f"<{n}>" for n in range(20)))
    edits = ({"command": "str_replace", "path": "f", "old_str": f"<{n}>", "new_str": "."} for n in range(20))
    await asyncio.gather(*(registry.execute("str_replace_editor", arguments) for arguments in edits))
    assert (root / "f").read_text() == "." * 20
