"""Policy as a part of an installation: what the gateway and the workers ask on every call."""

import asyncio
import json
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import PositiveFloat

from toolbelt.caps import CallCaps
from toolbelt.egress.guard import SystemResolver
from toolbelt.errors import PolicyDenied, ToolError
from toolbelt.identity import MAINTENANCE
from toolbelt.policy.engine import ALLOW, Decision, RuleSet, Subject, judge_all
from toolbelt.policy.gates import CallGate, ConnectionGate, Grant, StaleApproval
from toolbelt.policy.operator_file import OperatorFile
from toolbelt.policy.patterns import WORKSPACE
from toolbelt.policy.rules import Webhook, parse_policy
from toolbelt.recent import Recent
from toolbelt.settings import Section
from toolbelt.store import approvals, keys, organizations
from toolbelt.store import policies as stored
from toolbelt.store.approvals import ApprovalRow, State
from toolbelt.store.executions import Execution, Status
from toolbelt.tools.call import Gate
from toolbelt.tools.definition import Tool

if TYPE_CHECKING:
    from toolbelt.installation import Installation

_CACHED_ORGANIZATIONS = 1024
_INLINE_CODE_CHARACTERS = 2000
_FRESH_SECONDS = 1
_NO_RULES = RuleSet([])
_OPEN = Gate()


class PolicySettings(Section):
    """Policy."""

    policy_file: Path | None = None
    """The operator's policy, in JSON or YAML. Every organisation's calls must pass it as well."""
    approval_ttl_seconds: PositiveFloat = 24 * 3600
    """How long a call may wait for an approver."""


class _Cached(NamedTuple):
    revision: int
    text: str
    rules: RuleSet


class Policies:
    def __init__(self, installation: "Installation") -> None:
        self._installation = installation
        self._database = installation.database
        self._settings = PolicySettings()
        self._max_waiting = CallCaps().max_queued_calls
        self._operator = OperatorFile(self._settings.policy_file)
        self._resolve = SystemResolver()
        self._cache: Recent[str, _Cached] = Recent(_CACHED_ORGANIZATIONS)

    async def judge(
        self, organization_id: str, revision: int, tool: Tool[Any, Any], arguments: Any
    ) -> Decision:
        if not (rule_sets := await self._rule_sets(organization_id, revision)):
            return ALLOW
        return await _judged(rule_sets, Subject.of(tool.id, tool.touches(arguments)))

    async def ask(
        self, execution: Execution, tool: Tool[Any, Any], arguments: Any, decision: Decision
    ) -> Execution:
        """Store the execution as pending with its approval, or give the identical one that already is."""
        context = (
            json.loads(self._installation.cipher.decrypt(execution.context)) if execution.context else {}
        )
        subject = Subject.of(tool.id, tool.touches(arguments))
        shown = {
            "description": tool.description,
            "capabilities": subject.capabilities,
            "paths": subject.paths,
            "hosts": [host[0] for host in subject.hosts],
            "directory": await self._shell_directory(execution, tool, arguments),
            "context_keys": sorted(context),
        }
        who = [execution.workspace_key, execution.key_id, execution.project_id, execution.agent_id]
        what = [
            execution.address,
            tool.fingerprint,
            json.loads(execution.arguments),
            execution.timeout_seconds,
        ]
        approval = ApprovalRow(
            id=str(uuid.uuid4()),
            execution_id=execution.id,
            organization_id=execution.organization_id,
            request_digest=self._installation.sign(json.dumps([who, what, context, shown], sort_keys=True)),
            fingerprint=tool.fingerprint,
            shown=json.dumps(shown),
            created_at=(now := time.time()),
            expires_at=now + self._settings.approval_ttl_seconds,
        )
        execution.status, execution.approval_id = Status.PENDING_APPROVAL.value, approval.id
        execution.rule, execution.start_by = json.dumps(decision.rule), approval.expires_at
        notify = list(await self.webhooks(execution.organization_id))
        return await self._database.run(approvals.hold, execution, approval, self._max_waiting, notify)

    async def gate(self, execution: Execution, revision: int, tool: Tool[Any, Any], arguments: Any) -> Gate:
        """For a call that is about to run. An approved one must still be what the approver saw."""
        rule_sets = await self._rule_sets(execution.organization_id, revision)
        if not execution.approval_id and execution.key_id != MAINTENANCE:
            await self._judge_again(execution, revision, tool, arguments)
        if not rule_sets and not execution.approval_id:
            return _OPEN
        subject = Subject.of(tool.id, tool.touches(arguments))
        grant = await self._grant(execution, tool) if execution.approval_id else None
        if grant and (decision := await _judged(rule_sets, subject)).action == "deny":
            raise StaleApproval("a rule now denies it", decision.rule)
        return CallGate(rule_sets, subject, self._resolve, grant)

    def connection_gate(self, organization_id: str) -> Gate:
        async def current_rules() -> list[RuleSet]:
            revision = await self._database.peek(organizations.revision, organization_id)
            return await self._rule_sets(organization_id, revision)

        return ConnectionGate(current_rules, self._resolve)

    async def webhooks(self, organization_id: str) -> dict[str, Webhook]:
        """By whose policy names them."""
        self._operator.rules()
        row = await self._database.read(stored.get, organization_id)
        named = {"operator": self._operator.webhook, "organization": self.webhook_in(row)}
        return {source: webhook for source, webhook in named.items() if webhook}

    def webhook_in(self, row: stored.PolicyRow) -> Webhook | None:
        return (
            Webhook.model_validate_json(self._installation.cipher.decrypt(row.webhook))
            if row.webhook
            else None
        )

    async def _rule_sets(self, organization_id: str, revision: int) -> list[RuleSet]:
        cached = self._cache.get(organization_id)
        if revision and (cached is None or cached.revision < revision):
            cached = await self._load(organization_id, revision, cached)
        return [rules for rules in (self._operator.rules(), cached.rules if cached else _NO_RULES) if rules]

    async def _load(self, organization_id: str, revision: int, earlier: _Cached | None) -> _Cached:
        """The row is read after its revision was, so it is never older than what it is filed under."""
        text = (await self._database.read(stored.get, organization_id)).rules
        rules = earlier.rules if earlier and earlier.text == text else await asyncio.to_thread(_compile, text)
        return self._cache.put(organization_id, _Cached(revision, text, rules))

    async def _judge_again(
        self, execution: Execution, revision: int, tool: Tool[Any, Any], arguments: Any
    ) -> None:
        """A call can wait a day, and must not outlive the rule or the key that let it in."""
        waited = (execution.started_at or 0) - execution.created_at > _FRESH_SECONDS
        if waited and await self._database.read(keys.is_revoked, execution.key_id):
            raise ToolError(
                "key_revoked", "The call did not run, because its key was revoked while it waited"
            )
        if waited or revision != execution.revision:
            decision = await self.judge(execution.organization_id, revision, tool, arguments)
            if decision.action == "deny":
                raise PolicyDenied(details={"rule": decision.rule})
            if decision.action == "ask":
                message = "The call did not run, because a rule now asks for approval. Send it again"
                raise ToolError("approval_required", message, details={"rule": decision.rule})

    async def _grant(self, execution: Execution, tool: Tool[Any, Any]) -> Grant:
        approval = await self._database.read(
            approvals.get, execution.organization_id, execution.approval_id or ""
        )
        if approval.state is not State.APPROVED:
            raise StaleApproval(f"its approval is {approval.state}")
        if await self._database.read(keys.is_revoked, execution.key_id):
            raise StaleApproval("the key that asked for it has been revoked")
        if approval.row.fingerprint != tool.fingerprint:
            raise StaleApproval("the tool has changed since it was shown. Ask again")
        return Grant(json.loads(approval.row.shown)["directory"])

    async def _shell_directory(
        self, execution: Execution, tool: Tool[Any, Any], arguments: Any
    ) -> str | None:
        kind, _, image = (tool.lane(arguments) or "").partition(":")
        if kind != "shell":
            return None
        known = await self._database.read(approvals.shell_directories, execution.workspace_key)
        return WORKSPACE if getattr(arguments, "restart", False) else known.get(image, WORKSPACE)


def _compile(text: str) -> RuleSet:
    return RuleSet(parse_policy({"rules": json.loads(text)}).rules)


async def _judged(rule_sets: list[RuleSet], subject: Subject) -> Decision:
    """Long shell code is read on a thread, so that other calls do not wait for it."""
    if len(subject.shell_code or "") > _INLINE_CODE_CHARACTERS:
        return await asyncio.to_thread(judge_all, rule_sets, subject)
    return judge_all(rule_sets, subject)


def policies(installation: "Installation") -> Policies:
    return Policies(installation)
