"""Judging never fails or stalls, and code that a policy allows never runs the program that it forbids.

A real bash decides what code runs. It is in a sandbox, since the code may be anything.
"""

import asyncio
import secrets
import time
from functools import cache

from tests.policy.test_commands_against_bash import ALLOWLIST, DENYLIST, FORMS, PRELUDE
from tests.sandbox.driver import Driver
from toolbelt.policy.engine import Subject
from toolbelt.policy.shell import reader  # noqa: F401  It is imported late, and would go without coverage.
from toolbelt.policy.shell.commands import CommandPattern
from toolbelt.sandbox import engine
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.workspace import Workspace

SEEDS = [form.replace("@", program).encode() for form in FORMS for program in ("ok", "bad x")]
MAX_SECONDS = 1

loop = asyncio.new_event_loop()


def check(data):
    code = data.decode(errors="replace").replace("\0", "")
    subject, started = Subject("bash", shell_code=code), time.thread_time()
    actions = DENYLIST.judge(subject).action, ALLOWLIST.judge(subject).action
    assert time.thread_time() - started < MAX_SECONDS
    check_as_pattern(code, subject)
    if "allow" in actions and set("bad") <= set(code):
        assert not runs_bad(code), (code, actions)


def check_as_pattern(code, subject):
    try:
        pattern = CommandPattern(code)
    except ValueError:
        return
    for command in subject.commands:
        pattern.may_match(command)
        assert pattern.matches(command) or not pattern.allows(command), code


def runs_bad(code):
    result = loop.run_until_complete(sandbox().run("bash", PRELUDE + code, limit=2))
    return "RAN" in getattr(result, "stderr", "").splitlines()


@cache
def sandbox():
    """It has no volume and no network, and stops with this process."""
    driver = Driver(Workspace(Containers(engine.connect(), f"fuzz-{secrets.token_hex(6)}"), None))
    assert loop.run_until_complete(driver.run("bash", PRELUDE + "bad", limit=300)).stderr == "RAN\n"
    return driver
