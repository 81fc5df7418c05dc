"""The library's default runner, on real Docker."""

import asyncio
import os
import subprocess
import sys

import pytest

from toolbelt import NativeToolBelt, ToolRegistry
from toolbelt.belt import ToolFailed
from toolbelt.sandbox.engine import connect

pytestmark = pytest.mark.usefixtures("docker_host")
VOLUME = "grep -o 'toolbelt-[0-9a-f]*/_data' /proc/self/mountinfo | cut -d/ -f1"


def exists(volume):
    assert volume
    return bool(connect().api.volumes({"name": volume})["Volumes"])


def test_one_sandbox_serves_every_loop_and_goes_with_the_belt():
    with NativeToolBelt(registry := ToolRegistry()):
        asyncio.run(registry.execute("file.write", {"path": "a/b.csv", "content": "x,y\n1,2\n"}))
        asyncio.run(registry.execute("bash", {"command": "cd a"}))
        assert registry.execute_sync("bash", {"command": "cat b.csv"})["stdout"] == "x,y\n1,2\n"
        with pytest.raises(ToolFailed, match="Timed out") as failure:
            registry.execute_sync("bash", {"command": "echo so far; sleep 99"}, timeout=0.5)
        assert failure.value.result["stdout"] == "so far\n"
        assert "| x | y |" in registry.execute_sync("document_to_markdown", {"path": "a/b.csv"})["markdown"]
        volume = registry.execute_sync("bash", {"command": VOLUME})["stdout"].strip()
        assert exists(volume)
    assert not exists(volume)


def test_bash_and_the_editor_share_the_local_folder(tmp_path):
    if os.getuid() == 0:
        os.chown(tmp_path, 4321, 4321)
    with NativeToolBelt(registry := ToolRegistry(), workspace_root=tmp_path) as belt:
        registry.execute_sync("str_replace_editor", {"command": "create", "path": "d/a", "file_text": "1\n"})
        assert registry.execute_sync("bash", {"command": "echo 2 >> d/a && cp d/a d/b"})["stderr"] == ""
        assert registry.execute_sync("file.read", {"path": "/workspace/d/b"})["content"] == "1\n2\n"
        code = "import matplotlib.pyplot as plt; plt.plot([1])"
        [figure] = registry.execute_sync("code_execution", {"language": "python", "code": code})["artifacts"]
        assert belt.artifact_path(figure["id"]).read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "d/b").stat().st_uid == tmp_path.stat().st_uid


def test_a_belt_that_is_left_open_is_closed_at_exit():
    program = (
        "import toolbelt; toolbelt.NativeToolBelt(registry := toolbelt.ToolRegistry());"
        f"print(registry.execute_sync('bash', {{'command': {VOLUME!r}}})['stdout'].strip())"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr == ""
    assert not exists(done.stdout.strip())
