"""What 200 rules add to a call. The target is under 0.3 ms.

No rule matches, so every call is tried against all that could apply.
"""

import statistics
from functools import partial
from typing import Any

from benchmarks.harness import Caller, measure, report, serial, service
from toolbelt.policy.engine import RuleSet, Subject
from toolbelt.policy.rules import parse_policy
from toolbelt.tools.native import native_tools

TARGET_MS = 0.3

KINDS = {
    "tool": "tool{}.*",
    "filePath": "/workspace/private{}/*",
    "networkHost": "*.host{}.example.com",
    "command": "git verb{} *",
}
CALLS: dict[str, tuple[str, dict[str, Any]]] = {
    "echo": ("echo", {}),
    "file.read": ("file.read", {"path": "src/main.py"}),
    "http.get": ("http.get", {"url": "https://example.org/"}),
    "bash, one command": ("bash", {"command": "git status --short"}),
    "bash, four commands": ("bash", {"command": 'cd src && git log -3 "$BRANCH" | grep -n fix | head'}),
    "bash, 100 KB heredoc": (
        "bash",
        {"command": "cat > f <<'EOF'\n" + "a line of some file\n" * 5000 + "EOF"},
    ),
}


def rules_of(*fields: str) -> list[dict[str, str]]:
    cycle = [fields[number % len(fields)] for number in range(200)]
    return [{field: KINDS[field].format(number), "action": "deny"} for number, field in enumerate(cycle)]


def judge(rules: RuleSet, name: str, args: dict[str, Any]) -> None:
    tool = native_tools()[name]
    assert rules.judge(Subject.of(name, tool.touches(tool.parse(args)))).action == "allow"


def judging() -> None:
    report("Judging, parsing included", "200 mixed rules", "200 of the worst kind")
    mixed, *pure = (RuleSet(parse_policy({"rules": rules_of(*of)}).rules) for of in [KINDS, *zip(KINDS)])
    for title, call in CALLS.items():
        worst = max(
            (measure(partial(judge, rules, *call)) for rules in pure), key=lambda timing: timing.median
        )
        report(title, f"{measure(partial(judge, mixed, *call)).median:.3f} ms", f"{worst.median:.3f} ms")


def through_the_api() -> None:
    report("Through the API", "no rules", "added by 200 rules", f"under {TARGET_MS} ms")
    with service() as stack:
        free, ruled = stack.user(), stack.user()
        ruled.put("/api/v1/policy", json={"rules": rules_of(*KINDS)}).raise_for_status()
        callers = Caller(free), Caller(ruled)
        actions = {
            "echo": lambda caller: caller.call("echo", {"n": serial()}),
            "file.exists": lambda caller: caller.call("file.exists", {"path": f"src/{serial()}"}),
            "bash": Caller.bash,
        }
        for title, action in actions.items():
            # Short turns, so that a change in the machine's load falls on both alike.
            turns = [[measure(partial(action, each), 10, 1).median for each in callers] for _ in range(40)]
            added = statistics.median(with_rules - without for without, with_rules in turns)
            report(
                title,
                f"{statistics.median(turn[0] for turn in turns):.2f} ms",
                f"{added:.2f} ms",
                added < TARGET_MS,
            )


if __name__ == "__main__":
    judging()
    through_the_api()
