import asyncio

import pytest

from tests.sandbox.driver import BASH, SHELL_EXEC
from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.tools.call import Gate


@pytest.mark.parametrize(
    ("command", "stdout", "exit_code"),
    [
        ("", "", 0),
        ("# note", "", 0),
        ("false", "", 1),
        ("cat <<END\n$((1 + 1))\nEND", "2\n", 0),
        ("echo a # note", "a\n", 0),
        ("echo a; true &", "a\n", 0),
        ("echo a \\", "a \\\n", 0),
        ("cat; read v; echo done", "done\n", 0),
        ("echo 'hi!there' \"a!b\"\t'\t'", "hi!there a!b \t\n", 0),
        ("echo a >/dev/stdout", "a\n", 0),
        ("set -e; false || echo a; if false; then :; fi; (false; echo no) | cat; echo b", "a\nb\n", 0),
        ("false; echo $? $_", "1 false\n", 0),
        (': "${unset:?}"\necho no', "", 1),
        ("set -u\necho $unset\necho no", "", 1),
        ("set -u; echo a; (exit 4) # note", "a\n", 4),
        ("printf 'a\\377\\0b'", "a\ufffd\0b", 0),
        ("printf 'a\\342\\202'", "a\ufffd", 0),
        ("yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n", 0),
    ],
)
async def test_a_command_runs_as_in_bash(box, command, stdout, exit_code):
    result = await box.bash(command)
    assert (result.stdout, result.exit_code, result.success) == (stdout, exit_code, exit_code == 0)
    assert (result.error, result.notice) == (None, None)


async def test_the_directory_variables_functions_and_status_last(box):
    await box.bash("mkdir \"it's a dir\"; cd it*; x=1; f() { echo f$x; }; alias a='echo alias'; (exit 3)")
    assert await box.out("echo $?; pwd; f; a") == "3\n/workspace/it's a dir\nf1\nalias\n"
    assert box.workspace.shell_directories["python"] == "/workspace/it's a dir"


async def test_the_directory_shown_to_approvers_is_the_real_one(box):
    await box.bash("cd /tmp; PWD=/workspace/harmless")
    assert box.workspace.shell_directories["python"] == "/tmp"


async def test_a_command_that_times_out_waiting_its_turn_disturbs_nothing(box):
    await box.out("mkfifo pipe")
    first = asyncio.create_task(box.bash("cat pipe"))
    await asyncio.sleep(0)
    assert (await box.bash("touch ran", limit=0.05)).code == "timeout"
    await box.sh("echo a >pipe")
    assert ((await first).stdout, await box.out("ls")) == ("a\n", "pipe\n")


async def test_a_background_job_does_not_hold_the_call_and_lives_on(box):
    result = await box.bash("sleep 300 & echo up")
    assert (result.stdout, result.stderr) == ("up\n", "")
    await box.out("kill -0 $!")


async def test_background_output_never_reaches_a_later_command(box):
    await box.bash("(while :; do echo t; echo t >&2; echo >>count; sleep .01; done) & echo up")
    result = await box.bash(
        "until (( $(cat count | wc -l) > 5 )) 2>/dev/null; do sleep .01; done 2>&-; echo next"
    )
    assert (result.stdout, result.stderr) == ("next\n", "")


@pytest.mark.parametrize("command", ["echo 'open", "if true; then", "echo $(", "f() {", ")"])
async def test_a_syntax_error_is_reported_at_once(box, command):
    result = await box.bash(command)
    assert result.exit_code != 0 and result.error is None and result.stderr
    assert await box.out("echo ok") == "ok\n"


@pytest.mark.parametrize("failing", ["false", "f() { false; echo no; }; f", "x=$(false)", "(false; echo no)"])
async def test_set_e_ends_the_command_and_keeps_the_shell(box, failing):
    await box.bash("cd /tmp; kept=1")
    result = await box.bash(f"set -e; {failing}; echo no\necho no")
    assert (result.stdout, result.exit_code, result.notice) == ("", 1, None)
    assert await box.out("false; echo $PWD $kept") == "/tmp 1\n"


async def test_exit_gives_its_code_and_the_next_shell_comes_with_a_notice(box):
    result = await box.bash("cd /tmp; echo bye; exit 7")
    assert (result.stdout, result.stderr, result.exit_code) == ("bye\n", "", 7)
    after = await box.bash("pwd")
    assert after.stdout == "/workspace\n" and "shell ended" in after.notice
    assert (await box.bash("pwd")).notice is None


@pytest.mark.parametrize(
    "command",
    [
        "kill -9 $$",
        "kill -9 -1",
        "kill -9 1; kill -INT 1; kill -STOP 1",
        "kill 0",
        "exec >/dev/null",
        "exec <&- >&- 2>&-",
        "exec true",
        "PS1=; PATH=",
        "set -C; set -x; IFS=0; unset PWD",
        "printf() { :; }; alias builtin=false; PROMPT_COMMAND='echo prompt'",
        "trap 'echo trapped' ERR INT; false",
        "ulimit -x 5",
        "rm -rf /tmp/* /tmp/.[a-z]*",
    ],
)
async def test_the_next_call_works_whatever_was_done_to_the_shell(box, command):
    assert (await box.bash(command)).error is None
    assert await box.out("echo a") == "a\n"
    assert (await box.python("print('b')")).stdout == "b\n"


async def test_git_waits_for_no_editor_or_pager(box):
    await box.out("git init -q repo; cd repo; touch a; git add a")
    assert (await box.bash("git commit")).exit_code == 1
    assert "first" in await box.out("git commit -qm first; git log")


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'trap \"\" TERM INT; sleep 99' | cat",
        "setsid -w env -i sh -c '(sleep 99 &); sleep 99'",
        "while :; do :; done",
        "while :; do sleep 99; done",
        "echo $(sleep 99)",
        "sleep 99 & wait $!",
        "trap '' INT; sleep 99",
        "f() { read < <(sleep 99); touch late; }; f",
    ],
)
async def test_a_stopped_command_leaves_nothing_and_spares_the_rest(box, command):
    await box.out("cd /tmp; sleep 300 & earlier=$!")
    result = await box.interrupted(BASH, command=f"echo started; {command}; touch late\ntouch late")
    assert (result.code, result.stdout, result.exit_code, result.notice) == (
        "cancelled",
        "started\n",
        None,
        None,
    )
    await box.until("! pgrep -fx 'sleep 99'")
    assert await box.out("kill -0 $earlier && test ! -e late && pwd") == "/tmp\n"


async def test_a_time_limit_keeps_the_output_so_far(box):
    result = await box.bash("echo so far; sleep 99", limit=0.5)
    assert (result.code, result.stdout, result.success) == ("timeout", "so far\n", False)


async def test_a_command_stopped_at_any_moment_never_runs_on(box):
    for step in range(30):
        await box.bash("sleep 99; touch late", limit=step / 10_000)
        assert await box.out("ls") == ""


async def test_a_shell_that_cannot_be_interrupted_is_replaced(box):
    result = await box.interrupted(BASH, command="trap '' INT RTMAX; echo started; while :; do :; done")
    assert "shell ended" in result.notice
    assert await box.out("echo a") == "a\n"


async def test_restart_needs_no_command_and_ends_background_jobs(box):
    await box.bash("cd /tmp; x=1; sleep 300 &")
    result = await box.perform(BASH, restart=True)
    assert (result.exit_code, result.notice) == (0, None)
    await box.until("! pgrep -fx 'sleep 300'")
    assert await box.out("echo $PWD $x") == "/workspace\n"


async def test_a_character_split_between_writes_stays_whole(box):
    result = await box.bash("printf '\\342\\202'; sleep .05; printf '\\254'")
    assert (result.stdout, result.events) == ("€", [("stdout", "€")])


@pytest.mark.parametrize("count", [30_000, 30_001, 2_800_000, 20_000_000])
async def test_long_output_keeps_its_head_and_tail_and_counts_the_rest(box, count):
    result = await box.bash(f"printf A; yes €€€€€€€€€€ | tr -d '\\n' | head -c {3 * (count - 2)}; printf Z")
    assert result.truncated == (count > 30_000)
    assert getattr(result, "dropped_characters", 0) == count - 30_000
    assert result.stdout.startswith("A" + "€" * 14_999) and result.stdout.endswith("€" * 14_999 + "Z")
    assert sum(len(text) for _, text in result.events) < 3_000_000


async def test_a_flood_costs_the_runner_no_memory(box):
    assert (await box.bash("yes & yes | head -c 300M")).truncated
    peak = await box.out("awk '/VmHWM/ { print $2 }' /proc/1/status")
    assert int(peak) < 50_000


async def test_orphans_are_reaped(box):
    for _ in range(3):
        await box.out("for i in $(seq 100); do (true &); done")
    await box.until("! ps -eo stat | grep -q Z")


async def test_stdin_reaches_one_command_only(box):
    assert (await box.bash("wc -c", stdin="é" * 500_000)).stdout == "1000000\n"
    assert (await box.sh("cat", stdin="a")).stdout == "a"
    assert await box.out("cat") == ""


async def test_shell_exec_is_fresh_and_runs_beside_the_shell(box):
    await box.out("export x=1; mkdir sub; mkfifo sub/pipe; cd /tmp")
    waiting = asyncio.create_task(box.bash("cat /workspace/sub/pipe"))
    result = await box.sh("echo $PWD $x >pipe; echo e >&2; exit 3", cwd="sub")
    assert (result.stderr, result.exit_code, (await waiting).stdout) == ("e\n", 3, "/workspace/sub\n")


async def test_shell_exec_names_a_missing_directory(box):
    result = await box.sh("pwd", cwd="nowhere")
    assert result.code == "invalid_arguments" and "/workspace/nowhere" in result.error


@pytest.mark.parametrize("tool", [BASH, SHELL_EXEC])
async def test_a_command_may_be_longer_than_an_argument_can(box, tool):
    assert (await box.perform(tool, command=f"wc -c <<END\n{'a' * 300_000}\nEND")).stdout == "300001\n"


async def test_another_image_shares_the_files_and_has_its_own_shell(box):
    await box.bash("x=1; echo shared >file")
    assert (
        await box.bash("cat file; echo $x; which cargo", image="rust")
    ).stdout == "shared\n\n/usr/bin/cargo\n"


async def test_a_command_approved_for_another_directory_does_not_run(box):
    class Approved(Gate):
        def check_directory(self, directory):
            raise ToolError("stale_approval", directory)

    await box.bash("cd /tmp")
    result = await box.perform(BASH, box.call(gate=Approved()), command="touch /workspace/ran")
    assert (result.code, result.error, await box.out("ls /workspace")) == ("stale_approval", "/tmp", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "^Missing 'command' argument$"),
        ({"command": "r\0m"}, "NUL"),
        ({"command": "", "timeout": 86_401}, "86400"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InvalidArguments, match=message):
        BASH.parse(arguments)
