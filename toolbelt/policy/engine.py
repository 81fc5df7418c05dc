"""Judges a call by ordered rules. Nothing here does I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

from toolbelt.egress.hosts import address_of
from toolbelt.policy import patterns
from toolbelt.policy.rules import Action, Rule
from toolbelt.policy.shell.commands import Command, CommandPattern
from toolbelt.tools.definition import Capability, Touches

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
_OF_A_CONNECTION = (None, Capability.EXECUTE, Capability.NETWORK)
_SAME_TOOL = ("shell.exec", "shell.eval")
_DOTTED_FAMILIES = ("file.", "http.", "shell.", "system.", "time.", "workspace.")

Host = tuple[str, ...]
"""A host as it was named, then the addresses that it is known to have."""


@dataclass(frozen=True)
class Decision:
    action: Action = "allow"
    rule: dict[str, Any] | None = None


ALLOW = Decision()


def strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=lambda each: (_STRICTNESS[each.action], each.rule is not None), default=ALLOW)


@dataclass(frozen=True)
class Subject:
    """What is judged, with paths and hosts in their normal forms."""

    tool: str | None
    """None for a connection from a sandbox, which belongs to no call."""
    capabilities: tuple[Capability, ...] = ()
    paths: tuple[str, ...] = ()
    hosts: tuple[Host, ...] = ()
    shell_code: str | None = None

    @classmethod
    def of(cls, tool: str, touches: Touches) -> Self:
        paths = tuple(map(patterns.normal_path, touches.paths))
        hosts = tuple((patterns.normal_host(host),) for host in touches.hosts)
        return cls(tool, tuple(touches.capabilities), paths, hosts, touches.shell_code)

    @cached_property
    def commands(self) -> list[Command]:
        from toolbelt.policy.shell.reader import commands_in

        return commands_in(self.shell_code or "")


CONNECTION = Subject(None)


class _Compiled:
    def __init__(self, rule: Rule, source: str | None) -> None:
        self.rule = rule
        self.allows = rule.action == "allow"
        self.decision = Decision(rule.action, rule.as_written() | ({"source": source} if source else {}))
        self.tool = patterns.tool_matcher(rule.tool) if rule.tool else None
        self.path = patterns.path_matcher(rule.file_path) if rule.file_path else None
        self.host = patterns.host_matcher(rule.network_host) if rule.network_host else None
        self.command = CommandPattern(rule.command) if rule.command else None
        self.opening = self.command.opening if self.command else ()

    def covers(self, tool: str | None, capability: Capability | None) -> bool:
        if tool is None:
            return bool(self.host and not self.tool and self.rule.capability in _OF_A_CONNECTION)
        if self.rule.capability not in (None, capability):
            return False
        only_a_path = self.path and not (self.tool or self.rule.capability or self.command)
        if self.allows and only_a_path and capability == Capability.EXECUTE:
            return False  # A program's working directory says nothing of what it will touch.
        return self.tool is None or any(map(self.tool, _names_of(tool)))

    def reaches(self, path: str | None, host: Host) -> bool:
        """An address can get a name refused, but never allowed: whoever owns a name chooses its address."""
        if self.path and (path is None or not self.path(path)):
            return False
        return self.host is None or any(map(self.host, host[:1] if self.allows else host))

    def ask_because(self, reason: str) -> Decision:
        return Decision("ask", (self.decision.rule or {}) | {"reason": reason})


class RuleSet:
    def __init__(self, rules: Sequence[Rule], source: str | None = None) -> None:
        self._rules = [_Compiled(rule, source) for rule in rules]
        self._covering = lru_cache(maxsize=256)(self._find_covering)
        self.judges_paths = any(rule.file_path for rule in rules)
        refused = (rule.network_host for rule in rules if rule.network_host and rule.action != "allow")
        hosts = {patterns.normal_host(host) for host in refused if not set(host) & set("*?/")}
        self.refused_names = {host for host in hosts if not address_of(host)}

    def __bool__(self) -> bool:
        return bool(self._rules)

    def judge(self, subject: Subject) -> Decision:
        """Each capability, path, host and command takes its first matching rule, and the strictest wins."""
        has = (bool(subject.paths), bool(subject.hosts), subject.shell_code is not None)
        return strictest(
            _judge_one(self._covering(subject.tool, capability, *has), subject, path, host)
            for capability in subject.capabilities or (None,)
            for path in subject.paths or (None,)
            for host in subject.hosts or ((),)
        )

    def _find_covering(
        self, tool: str | None, capability: Capability | None, paths: bool, hosts: bool, code: bool
    ) -> list[_Compiled]:
        return [
            rule
            for rule in self._rules
            if (paths or not rule.path) and (hosts or not rule.host) and (code or not rule.command)
            if rule.covers(tool, capability)
        ]


def _judge_one(rules: list[_Compiled], subject: Subject, path: str | None, host: Host) -> Decision:
    reaching = (rule for rule in rules if not (rule.path or rule.host) or rule.reaches(path, host))
    if subject.shell_code is None:
        return next((rule.decision for rule in reaching), ALLOW)
    rules = list(reaching)
    first_on_commands = next((rule for rule in rules if rule.command), None)
    if first_on_commands is None:
        return rules[0].decision if rules else ALLOW
    decisions = []
    for command in subject.commands:
        openings, open_after = command.openings, command.open_after
        near = [
            rule
            for rule in rules
            if rule.opening in openings or (open_after and rule.opening[:1] in open_after)
        ]
        decisions.append(_judge_command(near, command))
        if not command.readable:
            decisions.append(
                first_on_commands.ask_because("What this code runs cannot be told from its text")
            )
    return strictest(decisions)


def _judge_command(rules: list[_Compiled], command: Command) -> Decision:
    doubt = ALLOW
    for rule in rules:
        pattern = rule.command
        if pattern is None or (pattern.allows(command) if rule.allows else pattern.matches(command)):
            return strictest((rule.decision, doubt))
        if not rule.allows and doubt is ALLOW and pattern.may_match(command):
            doubt = rule.ask_because("A variable or wildcard could make the command match")
    return doubt


@lru_cache(maxsize=256)
def _names_of(tool: str) -> list[str]:
    names = list(_SAME_TOOL) if tool in _SAME_TOOL else [tool.lower()]
    return names + [name.replace(".", "_") for name in names if name.startswith(_DOTTED_FAMILIES)]


def judge_all(rule_sets: Iterable[RuleSet], subject: Subject) -> Decision:
    return strictest(rules.judge(subject) for rules in rule_sets)
