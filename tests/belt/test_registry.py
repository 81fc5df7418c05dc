"""The library, as far as it needs no sandbox."""

import asyncio
import subprocess
import sys
from typing import Annotated

import pytest
from pydantic import Field

from toolbelt import NativeToolBelt, ToolRegistry
from toolbelt.belt import ToolFailed
from toolbelt.egress.fetch import Response
from toolbelt.errors import SetupError
from toolbelt.tools.call import Call


@pytest.fixture
def registry():
    return ToolRegistry()


async def test_the_editor_and_memory_work_on_a_local_folder(registry, tmp_path):
    async with NativeToolBelt(
        registry, provider="tavily", api_keys={"tavily": None}, workspace_root=tmp_path
    ):
        editor, memory = registry.get_tool("str_replace_editor"), registry.get_tool("memory")
        await editor.execute({"command": "create", "path": "hello.txt", "file_text": "Hello\n"}, {})
        replace = {"command": "str_replace", "path": "hello.txt", "old_str": "Hello", "new_str": "World"}
        await editor.execute(replace, {})
        await memory.execute({"operation": "write", "key": "mode", "value": "fast"}, {})
        assert (await memory.execute({"operation": "read", "key": "mode"}, {}))["value"] == "fast"
    assert (tmp_path / "hello.txt").read_text() == "World\n"
    with pytest.raises(ToolFailed, match="closed"):
        await memory.execute({"operation": "list"})


@pytest.mark.parametrize("tool", ["file.read", "file.write", "file.list", "file.exists", "file.remove"])
def test_every_file_tool_is_confined_to_the_local_folder(registry, tmp_path, tool):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/up").symlink_to("..")
    (tmp_path / "private").write_text("kept")
    with NativeToolBelt(registry, workspace_root=tmp_path / "root"):
        for path in ("../private", "up/private", str(tmp_path / "private")):
            with pytest.raises(ToolFailed, match="outside the workspace"):
                registry.execute_sync(tool, {"path": path, "content": "x"})
    assert (tmp_path / "private").read_text() == "kept"


def test_an_upload_can_be_written_to_the_folder(registry, tmp_path):
    with NativeToolBelt(registry, workspace_root=tmp_path) as belt:
        upload = belt.upload("a.bin", b"\0\xff" * 1_000_000)
        registry.execute_sync("file_write", {"path": "in/a.bin", "uploadId": upload.id})
    assert (tmp_path / "in/a.bin").read_bytes() == b"\0\xff" * 1_000_000


def test_a_mistake_in_the_options_is_named(registry, tmp_path):
    with pytest.raises(SetupError, match="not a folder"):
        NativeToolBelt(registry, workspace_root=tmp_path / "missing")
    with pytest.raises(SetupError, match="'bsh'"):
        NativeToolBelt(registry, deferred=["bsh"])


async def test_injected_back_ends_are_used_on_the_callers_loop(registry):
    loop, seen = asyncio.get_running_loop(), []

    class Runner:
        async def run(self, command, call):
            assert asyncio.get_running_loop() is loop
            return {"stdout": f"ran {command.command}", "stderr": "", "exit_code": 0}

        def execute(self, program, call):
            return {"stdout": program.code, "exit_code": 1}

    class Store:
        def write(self, owner, entry):
            seen.append(entry.value)

    async def fetch(call, request):
        seen.append(request.headers | request.secret_headers)
        return Response(200, b'{"results": [{"title": "T", "url": "https://example.com/", "content": "c"}]}')

    keys = {"tavily": "tvly-key"}
    async with NativeToolBelt(registry, runner=Runner(), store=Store(), fetch=fetch, api_keys=keys):
        assert (await registry.execute("bash", {"command": "ls"}))["stdout"] == "ran ls"
        program = await registry.execute("code_execution", {"language": "py", "code": "1"})
        assert (program["stdout"], program["language"], program["success"]) == ("1", "python", False)
        await registry.execute("memory", {"operation": "write", "key": "k", "value": [1]})
        assert (await registry.execute("web_search", {"query": "q"}))[0]["title"] == "T"
    assert seen[0] == [1]
    assert "Bearer tvly-key" in seen[1].values()


async def test_calls_to_the_shell_run_one_at_a_time_in_order(registry):
    log = []

    class Runner:
        async def run(self, command, call):
            log.append(command.command)
            await asyncio.sleep(0.001)
            log.append(command.command)
            return {}

    async with NativeToolBelt(registry, runner=Runner()):
        await asyncio.gather(*(registry.execute("bash", {"command": name}) for name in "abcd"))
    assert "".join(log) == "aabbccdd"


async def test_a_function_becomes_a_tool_with_a_schema(registry):
    @registry.register
    def forecast(city: Annotated[str, Field(description="A name")], call: Call, days: int = 1):
        """Get the weather."""
        return {"city": city, "days": days, "token": call.context["token"]}

    assert registry.export("anthropic")[0]["input_schema"]["properties"] == {
        "city": {"type": "string", "description": "A name"},
        "days": {"type": "integer", "default": 1},
    }
    assert await registry.execute("forecast", {"city": "Oslo"}, {"token": "t"}) == {
        "city": "Oslo",
        "days": 1,
        "token": "t",
    }
    assert (await registry.attempt("forecast", {})).error == "Missing 'city' argument"
    assert (await registry.attempt("forecast", {"city": "Oslo"})).error == "KeyError: 'token'"
    assert (await registry.attempt("nope")).error == "Unknown tool: 'nope'"
    with pytest.raises(ValueError, match="taken"):
        registry.register(forecast)


async def test_a_function_is_held_to_its_time_limit(registry):
    @registry.register(name="slow.one")
    async def slow():
        await asyncio.Event().wait()

    exported = registry.export("anthropic")[0]["name"]
    assert (await registry.attempt(exported, timeout=0.01)).error_code == "timeout"


def test_a_deferred_tool_is_listed_only_once_it_is_found_and_activated(registry):
    registry.register(lambda: "sent", name="send_mail", description="Send an e-mail", deferred=True)
    registry.register(lambda: 0, name="count_mail", description="Count unread mail", deferred=True)
    with NativeToolBelt(registry, deferred=["time_now"]):
        assert not {"send_mail", "time.now"} & {tool.id for tool in registry.list_tools()}
        found = registry.execute_sync("tool_search", {"query": "sending mail"})
        assert [tool["id"] for tool in found] == ["send_mail", "count_mail"]
        registry.execute_sync("tool_activate", {"toolId": "send_mail"})
        assert "send_mail" in {tool.id for tool in registry.list_tools()}
        assert [tool.id for tool in registry.search("mail")] == ["count_mail"]
        assert registry.search("current time")[0].id == "time.now"


def test_without_an_engine_code_fails_and_never_runs_here(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    with NativeToolBelt(registry, workspace_root=tmp_path), pytest.raises(ToolFailed, match="Docker"):
        registry.execute_sync("bash", {"command": f"touch {tmp_path}/ran"})
    assert not (tmp_path / "ran").exists()


def test_the_library_loads_no_server_queue_or_database():
    program = (
        "import sys, toolbelt; toolbelt.NativeToolBelt(toolbelt.ToolRegistry());"
        "print(sorted({'fastapi', 'redis', 'dramatiq', 'sqlalchemy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
