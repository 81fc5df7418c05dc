"""`toolbelt exec`, `run` and `call`."""

import json
import signal

import pytest

from sandbox_images.runner.frames import LIVE_BYTES
from tests.stack import eventually
from toolbelt.cli import following
from toolbelt.cli.connected import tool_arguments
from toolbelt.errors import BadRequest, TooLarge
from toolbelt.sandbox import output


def test_exec_passes_on_arguments_streams_and_the_exit_code(cli):
    script = 'cat; printf "%s\\033[1m\\r" "$1"; echo oops >&2; exit 3'
    said = cli.run("exec", "--", "sh", "-c", script, "-", "a $b 'c'", stdin="é\r\n".encode(), code=3)
    assert said == ("é\r\na $b 'c'\x1b[1m\r", "oops\n")


def test_exec_loads_nothing_that_it_can_do_without(cli):
    _, imports = cli.finish(cli.python("-X", "importtime", "-m", "toolbelt", "exec", "true"))
    assert not {line.split()[-1] for line in imports.splitlines()} & {"rich", "sqlalchemy", "asyncio"}


def test_long_output_is_whole_and_longer_output_says_that_it_was_cut(cli):
    assert following.KEPT_CHARACTERS == 2 * output.KEPT_CHARACTERS
    assert cli.run("exec", "seq 100000") == ("".join(f"{n}\n" for n in range(1, 100_001)), "")
    out, err = cli.run("exec", f"yes | head -c {LIVE_BYTES + 300_000}; echo end")
    assert out.endswith("end\n") and "was cut" in err


def test_a_timeout_keeps_the_output(cli):
    out, err = cli.run("exec", "-t", "0.5", "printf 'a\\377'; sleep 9", code=124)
    assert out == "a\ufffd" and "Timed out" in err and "not UTF-8" in err


@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_leaving_cancels_the_call(cli, client, ending):
    process = cli.start("exec", "while :; do echo tick; sleep .05; done")
    assert process.stdout.readline() == b"tick\n"
    process.send_signal(signal.SIGINT) if ending == "interrupt" else process.stdout.close()
    assert process.wait(30) == (130 if ending == "interrupt" else 141)
    assert process.stderr.read() == b""
    eventually(lambda: client.list_executions(limit=1)[0].status == "cancelled")


def test_input_must_be_text_of_a_bounded_size():
    with pytest.raises(BadRequest, match="byte 1"):
        following.text_of(b"a\xff", "stdin")
    with pytest.raises(TooLarge, match="toolbelt cp"):
        following.text_of(bytes(following.MAX_INPUT_BYTES + 1), "stdin")


def test_run_takes_a_file_as_editors_save_it(cli, tmp_path):
    (tmp_path / "script").write_bytes(b"\xef\xbb\xbf#!/usr/bin/env bash\r\nread v\r\necho $v\r\nexit 4\r\n")
    assert cli.run("run", "script", stdin=b"hi\n", code=4) == ("hi\n", "")
    (tmp_path / "A.PY").write_text("print(6 * 7)")
    assert json.loads(cli.run("run", "A.PY", "--json")[0])["result"]["stdout"] == "42\n"
    assert "No such file" in cli.run("run", "missing.py", code=125)[1]


def test_call_prints_the_result_or_the_error(cli):
    out, _ = cli.run("call", "echo", "text=1", "number:=1", "equation=a=b")
    assert json.loads(out) == {"text": "1", "number": 1, "equation": "a=b"}
    assert cli.run("call", "bash", "-", stdin=b"{}", code=1) == ("", "toolbelt: Missing 'command' argument\n")


@pytest.mark.parametrize("words", [["bare"], ["a:=nope"], ["=1"], ["a=1", "a=2"], ['{"a": ']])
def test_unclear_arguments_are_refused(words):
    with pytest.raises(BadRequest):
        tool_arguments(words)


def test_a_detached_call_can_be_followed(cli):
    execution_id = cli.run("call", "-d", "shell.exec", "command=echo hi; exit 2")[0].strip()
    assert cli.run("executions", "logs", execution_id, code=2) == ("hi\n", "")
