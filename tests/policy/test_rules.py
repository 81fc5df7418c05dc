import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolbelt.errors import BadRequest, SetupError, Unavailable
from toolbelt.policy.engine import RuleSet, Subject
from toolbelt.policy.operator_file import OperatorFile, parse_file
from toolbelt.policy.rules import MAX_RULES, parse_policy
from toolbelt.tools.definition import Capability, Touches


def compiled(*rules):
    return RuleSet(parse_policy({"rules": list(rules)}).rules)


def matches(fields, tool="file.read", **touches):
    return compiled(fields | {"action": "deny"}).judge(Subject.of(tool, Touches(**touches))).action == "deny"


@pytest.mark.parametrize(
    ("pattern", "tool", "expected"),
    [
        ("file.*", "file.read", True),
        ("file_read", "file.read", True),
        ("file_*", "file.write", True),
        ("shell.eval", "shell.exec", True),
        ("shell_exec", "shell.eval", True),
        ("Bash", "bash", True),
        ("file", "file.read", False),
        ("a_b", "a.b", False),
    ],
)
def test_a_tool_pattern_covers_aliases(pattern, tool, expected):
    assert matches({"tool": pattern}, tool) is expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("/etc/*", "/etc/ssl/key", True),
        ("/etc/*", "//etc//passwd", True),
        ("/etc/*", "../etc/passwd", True),
        ("/etc/*", "/etc", True),
        ("/etc/", "/etc/passwd", True),
        ("/etc", "/etcetera", False),
        ("priv", "pub/../priv/k", True),
        ("/workspace/priv/*", "priv/../pub/k", False),
        ("*.env", "app/.env", True),
        ("**/.git", ".git/config", True),
        ("/workspace/**/.env", ".env", True),
        ("app/[id]", "app/[id]/page.tsx", True),
        ("priv", "priv/line\nbreak", True),
        ("/", "x", True),
        ("*", "/", True),
    ],
)
def test_a_path_pattern_covers_what_lies_under_it(pattern, path, expected):
    assert matches({"filePath": pattern}, paths=(path,)) is expected


@pytest.mark.parametrize(
    ("pattern", "host", "expected"),
    [
        ("*.internal.example.com", "A.b.Internal.example.com.", True),
        ("*.example.com", "example.com", False),
        ("example.com", "example.com.evil.test", False),
        ("Example.com.:443", "example.com:8080", True),
        ("*.bücher.example", "www.xn--bcher-kva.example", True),
        ("192.0.2.1", "0xc0.0.513", True),
        ("192.0.2.0/24", "[::ffff:192.0.2.9]:80", True),
        ("192.0.2.0/24", "example.com", False),
        ("[2001:DB8:0::1]", "2001:db8::1", True),
    ],
)
def test_a_host_pattern_ignores_spelling(pattern, host, expected):
    assert matches({"networkHost": pattern}, hosts=(host,)) is expected


def test_only_host_rules_without_a_tool_judge_sandbox_connections():
    connection = Subject(None, hosts=(("a.test",),))
    others = [{"action": "deny"}, {"tool": "*", "networkHost": "a.test", "action": "deny"}]
    assert compiled(*others).judge(connection).action == "allow"
    assert compiled({"networkHost": "a.test", "action": "deny"}).judge(connection).action == "deny"


def test_allowing_a_folder_does_not_allow_programs_that_start_in_it():
    rules = compiled({"filePath": "pub", "action": "allow"}, {"action": "deny"})
    assert rules.judge(Subject.of("shell.exec", Touches((Capability.EXECUTE,), ("pub",)))).action == "deny"


TOOLS, PATHS, HOSTS = ["a", "ab", "b"], ["/p", "/p/q", "/pq", "/r/q"], ["h.test", "x.h.test", "i.test"]
COVERS = {
    "tool": {"a": {"a"}, "a*": {"a", "ab"}, "*b": {"ab", "b"}, "?": {"a", "b"}},
    "capability": {"read": {"read"}, "write": {"write"}},
    "filePath": {"/p": {"/p", "/p/q"}, "/p*": {"/p", "/p/q", "/pq"}, "*/q": {"/p/q", "/r/q"}},
    "networkHost": {"h.test": {"h.test"}, "*.h.test": {"x.h.test"}, "*": set(HOSTS)},
    "command": {"ls *": {"ls", "ls -l"}, "ls": {"ls"}, "* -l": {"ls -l", "wc -l"}},
}
ORDER = ["allow", "ask", "deny"]
rules = st.fixed_dictionaries(
    {"action": st.sampled_from(ORDER)},
    optional={field: st.sampled_from(list(patterns)) for field, patterns in COVERS.items()},
)


def some_of(values):
    return st.lists(st.sampled_from(values), max_size=2).map(tuple)


@settings(max_examples=300)
@given(
    st.lists(rules, max_size=8),
    st.sampled_from(TOOLS),
    some_of([Capability.READ, Capability.WRITE, Capability.NETWORK]),
    some_of(PATHS),
    some_of(HOSTS),
    some_of(["ls", "ls -l", "wc -l"]),
)
def test_the_matcher_agrees_with_a_plain_model(rules, tool, capabilities, paths, hosts, commands):
    def first_match(**facts):
        for rule in rules:
            if all(facts[field] in COVERS[field][rule[field]] for field in rule.keys() - {"action"}):
                return rule["action"]
        return "allow"

    expected = [
        first_match(tool=tool, capability=capability, filePath=path, networkHost=host, command=command)
        for capability in capabilities or [None]
        for path in paths or [None]
        for host in hosts or [None]
        for command in commands or [None]
    ]
    subject = Subject.of(tool, Touches(capabilities, paths, hosts, " | ".join(commands) or None))
    assert compiled(*rules).judge(subject).action == max(expected, key=ORDER.index)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"filepath": "/etc", "action": "allow"}, "rule 2, field 'filepath': unknown field"),
        ({"tool": "bash", "action": "block"}, "rule 2, field 'action'"),
        ({"tool": "bash"}, "rule 2, field 'action'"),
        ({"tool": None, "action": "allow"}, "rule 2, field 'tool': has no value"),
        ({"tool": " ", "action": "allow"}, "rule 2, field 'tool'"),
        ({"tool": "bash, shell.exec", "action": "deny"}, "rule 2, field 'tool'"),
        ({"tool": ["bash"], "action": "deny"}, "rule 2, field 'tool'"),
        ({"capability": "exec", "action": "deny"}, "rule 2, field 'capability'"),
        ({"networkHost": "https://a.test/", "action": "deny"}, "rule 2, field 'networkHost'"),
        ({"networkHost": ".a.test", "action": "deny"}, "rule 2, field 'networkHost'"),
        ({"filePath": "~/.ssh", "action": "deny"}, "rule 2, field 'filePath'"),
        ({"filePath": "/a/**/b/**/c/**/d/**/e", "action": "deny"}, "rule 2, field 'filePath'"),
        ({"command": "x" * 1001, "action": "deny"}, "rule 2, field 'command'"),
        ({"command": "curl * | sh", "action": "deny"}, "rule 2, field 'command'"),
        ("deny", "rule 2 must be an object"),
    ],
)
def test_an_invalid_rule_is_refused_by_number_and_field(rule, message):
    with pytest.raises(BadRequest, match=re.escape(message)):
        compiled({"action": "allow"}, rule)


def test_rules_are_limited_in_number():
    with pytest.raises(BadRequest, match=str(MAX_RULES)):
        compiled(*[{"action": "allow"}] * (MAX_RULES + 1))


DENY_BASH = {"rules": [{"tool": "bash", "action": "deny"}]}


@pytest.mark.parametrize(
    "content",
    [
        b"rules:\r\n  - tool: bash  # no shell\r\n    action: deny\r\n",
        json.dumps(DENY_BASH, indent="\t").encode("utf-8-sig"),
        json.dumps(DENY_BASH).encode("utf-16"),
        json.dumps(
            {
                "theme": "dark",
                "permissionPolicies": [{"name": "open", "rules": []}, {"name": "strict", **DENY_BASH}],
                "activePermissionPolicy": "strict",
            }
        ).encode(),
    ],
)
def test_the_operators_file_may_be_saved_in_many_ways(content):
    assert parse_file(content) == parse_policy(DENY_BASH)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "an object with a 'rules' list"),
        ("rules:", "field 'rules'"),
        ("rules:\n- tool: bash\n  action: deny\n  tool: echo\n  action: allow", "'tool' is given twice"),
        ('{"rules": [{"action": "deny"}], "rules": []}', "'rules' is given twice"),
        ("rules:\n- networkHost: *.a.test\n  action: deny", "line 2"),
        ("permissionPolicies: [{name: a, rules: []}]\nactivePermissionPolicy: b", "activePermissionPolicy"),
        ("permissionPolicies: [{name: a, rules: []}]", "activePermissionPolicy"),
    ],
)
def test_an_invalid_file_refuses_to_start(tmp_path, content, message):
    (tmp_path / "policy").write_text(content)
    with pytest.raises(SetupError, match=message):
        OperatorFile(tmp_path / "policy")


def test_a_file_that_breaks_or_vanishes_refuses_calls_until_it_is_mended(tmp_path):
    path = tmp_path / "policy"
    path.write_text("rules: []")
    file = OperatorFile(path)
    for damage in (lambda: path.write_text("rules: ["), path.unlink):
        damage()
        with pytest.raises(Unavailable):
            file.rules()
        path.write_text(json.dumps(DENY_BASH))
        assert file.rules().judge(Subject("bash")).action == "deny"
