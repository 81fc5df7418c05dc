"""The operator's policy file, which every organisation's calls must also pass."""

import json
from pathlib import Path
from typing import Any

import structlog

from toolbelt.errors import BadRequest, SetupError, Unavailable
from toolbelt.policy.engine import RuleSet
from toolbelt.policy.rules import Policy, Webhook, parse_policy

log = structlog.get_logger()


class OperatorFile:
    """Read at every call, which takes microseconds, and compiled again when its bytes change."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._content: bytes | None = None
        self._rules = RuleSet([])
        self._fault: str | None = None
        self.webhook: Webhook | None = None
        self._refresh()
        if self._fault:
            raise SetupError(self._fault)

    def rules(self) -> RuleSet:
        known_fault = self._fault
        self._refresh()
        if self._fault:
            if self._fault != known_fault:
                log.error("calls are refused until the policy file is mended", fault=self._fault)
            raise Unavailable("The operator's policy file is invalid, so nothing runs until it is mended")
        return self._rules

    def _refresh(self) -> None:
        if self._path is None:
            return
        try:
            content = self._path.read_bytes()
        except OSError as error:
            self._content, self._fault = None, f"TOOLBELT_POLICY_FILE {self._path}: {error.strerror}"
            return
        if content != self._content:
            try:
                policy = parse_file(content)
                self._rules, self.webhook = RuleSet(policy.rules, "operator"), policy.approval_webhook
                self._content, self._fault = content, None
            except BadRequest as error:
                self._content, self._fault = content, f"TOOLBELT_POLICY_FILE {self._path}: {error.message}"


def parse_file(content: bytes) -> Policy:
    document = load_document(content)
    if isinstance(document, dict) and "permissionPolicies" in document:
        document = _active_policy(document)
    return parse_policy(document)


def load_json(content: bytes) -> Any:
    return json.loads(content, object_pairs_hook=_without_repeats)


def load_document(content: bytes) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _without_repeats([(str(key.value), None) for key, _ in node.value])
            return super().construct_mapping(node, deep)

    try:
        return load_json(content)
    except ValueError:
        pass  # JSON is tried first because YAML refuses its tabs.
    try:
        return yaml.load(content, Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold the webhook's secret.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        advice = "A pattern that starts with * needs quotes"
        raise BadRequest(f"Invalid policy: line {line} is neither JSON nor YAML. {advice}") from None
    except (yaml.YAMLError, ValueError):
        raise BadRequest("Invalid policy: the file is neither JSON nor YAML") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Both formats let a later key replace an earlier one, so a forgotten `-` would drop a rule."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise BadRequest(f"Invalid policy: field '{key}' is given twice in one object")
        mapping[key] = value
    return mapping


def _active_policy(document: dict[str, Any]) -> Any:
    """Such a file is often a whole configuration, so its other settings are left alone."""
    listed, active = document["permissionPolicies"], document.get("activePermissionPolicy")
    policies = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    chosen = [each for each in policies if active is not None and each.get("name") == active]
    if "rules" in document:
        raise BadRequest("Invalid policy: give 'rules' or 'permissionPolicies', not both")
    if len(chosen) != 1:
        raise BadRequest("Invalid policy: 'activePermissionPolicy' must name one of 'permissionPolicies'")
    webhook = {key: document[key] for key in ("approval_webhook",) if key in document}
    return webhook | {key: value for key, value in chosen[0].items() if key != "name"}
