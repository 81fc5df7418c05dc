import asyncio
import re

import pytest

from tests.sandbox.driver import CODE

PROGRAMS = {
    "atexit": "import atexit; atexit.register(print, 'last'); print('first')",
    "exit with a message": "import sys; sys.exit('why')",
    "exit code": "raise SystemExit(259)",
    "traceback": "def f():\n    1 / 0\ntry:\n    f()\nexcept Exception as e:\n    raise ValueError from e",
    "syntax error": "print('a'",
    "input": "print(input('name? ')); input()",
    "globals": "import sys; print(sorted(globals()), __name__, __doc__, __spec__, sys.argv == [__file__])",
    "flags": "import sys; print(sys.flags, sys.stdin.encoding, sys.stdout.write_through, sys.stdin.isatty())",
    "descriptors": "import os; print(os.listdir('/proc/self/fd'))",
    "signals": "import signal; print([signal.getsignal(n) for n in (2, 13, 17)], signal.set_wakeup_fd(-1))",
    "thread": "import threading; threading.Timer(0.02, print, ['late']).start()",
    "finaliser": "class A:\n    def __del__(self): print('gone')\na = A(); a.me = a",
    "killed": "import os; print('a'); os.kill(os.getpid(), 15)",
    "subprocess": "import os; print(os.system('echo child; exit 2'))",
    "pickle": "import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))))",
    "source": "import inspect\ndef f(): pass\nprint(inspect.getsource(f))",
    "multiprocessing": "import multiprocessing as m\ndef f(x): return x * x\nif __name__ == '__main__':\n"
    "    for way in ('fork', 'spawn'):\n"
    "        with m.get_context(way).Pool(1) as p: print(p.map(f, [2, 3]))",
    "numpy": "import numpy as np\nprint(np.ones((300, 300)).dot(np.ones((300, 300))).sum()); np.zeros(1)[2]",
}


@pytest.mark.parametrize("name", PROGRAMS)
async def test_a_program_behaves_as_in_a_fresh_python(box, name):
    forked = await box.python(PROGRAMS[name], stdin="Zoë\n")
    await box.bash("cat >/tmp/fresh.py", stdin=PROGRAMS[name])
    fresh = await box.bash("python3 -u /tmp/fresh.py 2>/tmp/errors", stdin="Zoë\n")
    errors = await box.out("cat /tmp/errors")
    assert (forked.stdout, forked.exit_code) == (fresh.stdout, fresh.exit_code)
    assert re.sub(r"/run/toolbelt/main_\d+", "/tmp/fresh", forked.stderr) == errors


@pytest.mark.parametrize("opening", ["import random", "from numpy import random"])
async def test_each_program_has_its_own_random_numbers_and_modules(box, opening):
    code = f"{opening}\nprint(random.random(), hasattr(random, 'mark')); random.mark = 1"
    results = [(await box.python(code)).stdout.split() for _ in range(3)]
    assert len({number for number, _ in results}) == 3 and {marked for _, marked in results} == {"False"}


async def test_code_before_an_import_runs_before_it(box):
    await box.python("import numpy")
    code = "import sys; print('numpy' in sys.modules)\nimport numpy"
    assert (await box.python(code)).stdout == "False\n"


@pytest.mark.parametrize("name", ["mine", "runner", "numpy"])
async def test_a_workspace_module_is_importable_and_never_stale(box, name):
    for value in "12":
        await box.out(f"echo 'x = {value}' >{name}.py")
        assert (await box.python(f"import {name}\nprint({name}.x)")).stdout == f"{value}\n"


@pytest.mark.parametrize("end", ["", "def cycle(): pass", "def cycle(): 1 / 0\ncycle()", "exit(1)"])
async def test_a_file_left_open_is_as_complete_as_in_a_fresh_python(box, end):
    code = (
        f"import gzip; f = gzip.open('a.gz', 'wt'); f.write('whole'); g = open('b', 'w'); g.write('b')\n{end}"
    )
    await box.python(code)
    forked = await box.bash("zcat a.gz; cat b")
    fresh = await box.bash("python3; zcat a.gz; cat b", stdin=code)
    assert forked.stdout == fresh.stdout and ("cycle" in end or fresh.stdout == "wholeb")


async def test_a_timeout_keeps_the_printed_line(box):
    await box.python("pass")
    result = await box.python("import time; print('line'); time.sleep(99)", limit=0.5)
    assert (result.code, result.stdout, result.exit_code) == ("timeout", "line\n", None)


async def test_programs_run_side_by_side(box):
    code = "import os, time\nopen('n{}', 'w')\nwhile len(os.listdir()) < 12 + {}: time.sleep(.01)\nprint({})"
    hidden = int(await box.out("ls -A | wc -l"))
    results = await asyncio.gather(*(box.python(code.format(n, hidden, n)) for n in range(12)))
    assert [result.stdout for result in results] == [f"{n}\n" for n in range(12)]


async def test_a_program_that_kills_its_zygote_still_has_an_exit_code(box):
    assert (await box.python("import os; os.kill(-1, 9); raise SystemExit(5)")).exit_code == 5
    assert (await box.python("print(1)")).stdout == "1\n"


async def test_a_program_runs_exactly_once_however_recently_its_interpreter_was_killed(box):
    for _ in range(15):
        await box.out("kill -9 -1; true")
        await box.python("import os; open('runs', 'ab', 0).write(b'x'); os.kill(os.getpid(), 9)")
    assert await box.out("cat runs") == "x" * 15


async def test_a_frozen_zygote_costs_at_most_one_call(box):
    await box.python("pass")
    await box.out("pkill -STOP -f python_zygot[e]")
    await box.python("pass", limit=0.2)
    assert (await box.python("print(1)", limit=10)).stdout == "1\n"


async def test_figures_shown_or_left_open_are_artifacts(box):
    result = await box.python(
        "import matplotlib.pyplot as plt\nplt.plot([1]); plt.show()\n"
        "plt.plot([2]); plt.close()\nfigure = plt.figure(); plt.bar([1], [3]); figure.show()"
    )
    assert [(each["name"], each["content_type"]) for each in result.artifacts] == [
        ("figure-1.png", "image/png"),
        ("figure-2.png", "image/png"),
    ]
    assert (await box.content(result.artifacts[0])).startswith(b"\x89PNG") and result.stderr == ""


async def test_only_changed_output_files_are_artifacts(box):
    await box.out("mkdir -p outputs/deep; echo old >outputs/old.txt; echo 1 >outputs/changed.txt")
    code = (
        "cd outputs; echo 2 >changed.txt; echo a,b >deep/new.csv; ln -s /etc/passwd link; mkfifo pipe; exit 1"
    )
    result = await box.run("bash", code)
    assert {each["name"]: await box.content(each) for each in result.artifacts} == {
        "changed.txt": b"2\n",
        "new.csv": b"a,b\n",
    }


async def test_output_files_past_the_limits_are_named_in_a_notice(box):
    result = await box.run("bash", "mkdir outputs; cd outputs; truncate -s 201M 0; touch {1..100}")
    assert len(result.artifacts) == 99
    assert "0 was not stored" in result.notice and "1 more" in result.notice


async def test_a_stateful_program_keeps_variables_and_gives_its_last_value(box):
    assert (await box.python("x = [1]", stateful=True)).value is None
    result = await box.python("print(input())\nx + ['a']", stateful=True, stdin="in")
    assert (result.stdout, result.value) == ("in\n", "[1, 'a']")
    assert (await box.python("import asyncio\nawait asyncio.sleep(0, x)", stateful=True)).value == "[1]"
    assert "NameError" in (await box.python("x")).stderr


@pytest.mark.parametrize(("cell", "exit_code"), [("1 / 0", 1), ("(", 1), ("exit(3)", 3), ("input()", 1)])
async def test_an_error_keeps_the_variables(box, cell, exit_code):
    await box.python("x = 1", stateful=True)
    result = await box.python(cell, stateful=True)
    assert result.exit_code == exit_code and "/opt/toolbelt" not in result.stderr
    assert (await box.python("x, input()", stateful=True, stdin="a")).value == "(1, 'a')"


@pytest.mark.parametrize(
    "cell", ["while True: pass", "while True: print('a' * 999)", "import os; os.system('sleep 99'); x = 2"]
)
async def test_an_interrupt_keeps_the_variables(box, cell):
    await box.python("x = 1", stateful=True)
    result = await box.interrupted(CODE, language="python", code=f"print(0)\n{cell}", stateful=True)
    assert (result.code, result.notice) == ("cancelled", None) and "/opt/toolbelt" not in result.stderr
    after = await box.python("x", stateful=True)
    assert (after.value, after.stdout) == ("1", "")


@pytest.mark.parametrize("cell", ["sum(range(10**12))", "import os; os._exit(4)"])
async def test_a_lost_interpreter_restarts_with_a_notice(box, cell):
    await box.python("x = 1", stateful=True)
    assert "variables are gone" in (await box.python(cell, stateful=True, limit=0.3)).notice
    after = await box.python("'x' in globals()", stateful=True)
    assert after.value == "False" and "variables are gone" in after.notice


async def test_what_a_stateful_program_leaves_running_is_not_blocked_by_its_output(box):
    code = "import os; os.system('(cat pipe; head -c 200K /dev/zero; touch finished) &')"
    await box.out("mkfifo pipe")
    await box.python(code, stateful=True)
    await box.out("echo >pipe")
    await box.until("test -e finished")


async def test_a_long_value_keeps_its_ends(box):
    value = (await box.python("'€' * 30_000", stateful=True)).value
    assert value.count("€") == 29_998 and "2 characters dropped" in value
