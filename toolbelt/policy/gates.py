"""Policy in mid-call, for what only the run reveals: real paths, redirects and a sandbox's connections."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolbelt.egress.guard import Resolver
from toolbelt.egress.hosts import address_of, canonical
from toolbelt.errors import PolicyDenied, ToolError
from toolbelt.policy.engine import CONNECTION, Decision, RuleSet, Subject
from toolbelt.policy.patterns import normal_host, normal_path
from toolbelt.tools.call import Gate


class StaleApproval(ToolError):
    def __init__(self, reason: str, rule: dict[str, Any] | None = None) -> None:
        message = f"The approved call did not run, because {reason}"
        super().__init__("stale_approval", message, details={"rule": rule} if rule else None)


@dataclass(frozen=True)
class Grant:
    """That the call was approved, and for which directory of the shell, if it uses one."""

    directory: str | None = None


class CallGate(Gate):
    def __init__(
        self, rule_sets: Sequence[RuleSet], subject: Subject, resolve: Resolver, grant: Grant | None = None
    ) -> None:
        self._rule_sets = rule_sets
        self._subject = subject
        self._resolve = resolve
        self._grant = grant
        self.judges_paths = any(rules.judges_paths for rules in rule_sets)

    def check_path(self, requested: str, real: str) -> None:
        real = normal_path(real)
        decision = self._refusal(replace(self._subject, paths=(real,)), shown=real in self._subject.paths)
        if decision and decision.action == "deny":
            raise PolicyDenied(details={"rule": decision.rule})
        if decision:
            raise ToolError(
                "approval_required",
                f"'{requested}' leads to {real}, which needs approval. Call again with that path",
                details={"path": real, "rule": decision.rule},
            )

    def check_directory(self, directory: str) -> None:
        if self._grant and self._grant.directory not in (None, directory):
            raise StaleApproval(f"the shell moved from {self._grant.directory} to {directory}. Ask again")

    async def check_host(self, host: str, addresses: Sequence[str] = ()) -> None:
        host = normal_host(host)
        decision = self._host_refusal(host, addresses)
        if decision is None and not addresses and address_of(host):
            decision = await self._refusal_of_names_at(host)
        if decision:
            raise PolicyDenied(details={"host": host, "rule": decision.rule})

    def _host_refusal(self, host: str, addresses: Sequence[str] = ()) -> Decision | None:
        subject = replace(self._subject, hosts=((host, *(canonical(str(each)) for each in addresses)),))
        return self._refusal(subject, shown=(host,) in self._subject.hosts)

    async def _refusal_of_names_at(self, address: str) -> Decision | None:
        names = {name for rules in self._rule_sets for name in rules.refused_names}
        refusals = {name: refusal for name in names if (refusal := self._host_refusal(name))}
        answers = await asyncio.gather(*map(self._resolve, refusals), return_exceptions=True)
        for refusal, answer in zip(refusals.values(), answers, strict=True):
            if not isinstance(answer, BaseException) and address in map(canonical, answer):
                return refusal
        return None

    def _refusal(self, subject: Subject, *, shown: bool) -> Decision | None:
        """An approval covers the paths and hosts that it showed, and a rule that is about neither."""
        refusals = []
        for rules in self._rule_sets:
            decision = rules.judge(subject)
            if decision.action == "ask" and self._grant:
                about_neither = not {"filePath", "networkHost"} & (decision.rule or {}).keys()
                if shown or (about_neither and decision == rules.judge(self._subject)):
                    continue
            if decision.action != "allow":
                refusals.append(decision)
        return max(refusals, key=lambda refusal: refusal.action == "deny", default=None)


class ConnectionGate(Gate):
    """A sandbox outlives its calls, so each connection is judged by the rules of that moment."""

    def __init__(self, current_rules: Callable[[], Awaitable[Sequence[RuleSet]]], resolve: Resolver) -> None:
        self._current_rules = current_rules
        self._resolve = resolve

    async def check_host(self, host: str, addresses: Sequence[str] = ()) -> None:
        await CallGate(await self._current_rules(), CONNECTION, self._resolve).check_host(host, addresses)
