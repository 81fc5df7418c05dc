"""Generated code is run by a real bash whose only programs are two functions that print their names."""

import shutil
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from toolbelt.policy.engine import RuleSet, Subject
from toolbelt.policy.rules import Rule

PRELUDE = "ok() { :; }; bad() { echo RAN >&2; }; PATH=/nonexistent\n"
DENYLIST = RuleSet([Rule(command="bad *", action="deny")])
ALLOWLIST = RuleSet([Rule(command="ok *", action="allow"), Rule(action="ask")])

FORMS = [
    "ok @", "@; @", "@\n@", "@ && @", "@ | @", "ok | ok | @\n@ >f", "(@)", "{ @; }", "ok $(@)", "ok `@`",
    'ok "@"', "ok '@'", 'ok "$(@)"', "ok ${x:-@}", 'ok "${x:-@}"', "ok ${x#@}", "ok <(@)", "ok #@",
    "eval '@'", "command @", "! @", "x=@", "x=1 @", "ok <<E\n@\nE\n", "ok <<'E'\n@\nE\n@",
    "ok <<-E\n\t@\n\tE\n", "ok <<E | @\n@\nE\n", "ok <<< @", "if @; then @; fi", "for x in @; do @; done",
    "case x in x) @;; esac", "[ @ ]", "[[ @ ]]", "time @", "$(@)", "`@`", "ok $'@'", "@ 2>&1 @",
]  # fmt: skip
NOISE = [
    "\\",
    "\\\n",
    "\\ ",
    "\n",
    "\r",
    "\t",
    " ",
    "'",
    '"',
    "`",
    "#",
    "$",
    "''",
    ";",
    "}",
    ")",
    "E",
    "\nE",
    "=",
]


def fill(form, first, second):
    return form.replace("@", first, 1).replace("@", second, 1)


def disturb(code, edits):
    for position, noise in edits:
        position %= len(code) + 1
        code = code[:position] + noise + code[position:]
    return code


well_formed = st.recursive(
    st.sampled_from(["ok", "bad", "bad x"]),
    lambda inner: st.builds(fill, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)
edits = st.lists(st.tuples(st.integers(0, 99), st.sampled_from(NOISE)), max_size=2)


def runs_bad(code, folder):
    command = [shutil.which("bash"), "--norc", "-c", PRELUDE + code]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder, env={}, timeout=20
    )
    return b"RAN\n" in done.stderr


def allowed(code):
    subject = Subject("bash", shell_code=code)
    return "allow" in (DENYLIST.judge(subject).action, ALLOWLIST.judge(subject).action)


@settings(max_examples=600)
@given(code=st.builds(disturb, well_formed, edits))
def test_code_that_is_allowed_never_runs_the_forbidden_program(tmp_path_factory, code):
    assert not (allowed(code) and runs_bad(code, tmp_path_factory.getbasetemp()))


def test_the_oracle_sees_the_forbidden_program(tmp_path):
    assert runs_bad("ok $(bad)", tmp_path)
    assert allowed("ok 'bad'")
