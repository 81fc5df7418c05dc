import pytest

from toolbelt.policy.engine import RuleSet, Subject
from toolbelt.policy.rules import parse_policy
from toolbelt.policy.shell import reader


def judge(rules, code):
    return RuleSet(parse_policy({"rules": rules}).rules).judge(Subject("bash", shell_code=code)).action


def allowing(*patterns):
    return [*({"command": pattern, "action": "allow"} for pattern in patterns), {"action": "ask"}]


def denying(*patterns):
    return [{"command": pattern, "action": "deny"} for pattern in patterns]


@pytest.mark.parametrize(
    "code",
    [
        "ls",
        "ls -la /tmp",
        "'ls' \"a b\"",
        "ls *.py src/{a,b} $HOME ${DIR:-.} ~",
        "ls && ls | ls; ls &",
        "ls $(ls) `ls`",
        "ls \\\n  -l",
        "# look around\nls # here\n\nls é",
        'for f in a b; do ls "$f"; done',
        "if ls a; then ls b; else (ls c); fi",
        "git -C repo --no-pager status -s",
        "timeout 5 ls",
    ],
)
def test_an_allowlist_passes_code_made_only_of_allowed_commands(code):
    assert judge(allowing("ls *", "git status *", "timeout *"), code) == "allow"


@pytest.mark.parametrize(
    "code",
    [
        "ls; touch m",
        "ls $(touch m)",
        "ls > m",
        "PATH=. ls",
        "./ls",
        "ls '",
        "lsof",
        "ls\n\\touch m",
        "ls \\ #; touch m",
        "ls <(touch m)",
        "> m",
        "ls $(> m)",
        "{ ls; } > m",
        "ls <<EOF\nx\nEOF",
        "PATH=.; ls",
        "export PATH=.; ls",
        "for PATH in .; do ls; done",
        "ls ${PATH:=.}",
        "ls ${x:-`touch m`}",
        "ls \"${x:-'$(touch m)'}\"",
        "for x in 'a[$(touch m)]'; do ls $((x)); done",
        "for x in '$(touch m)'; do ls ${x@P}; done",
        "ls() { ls; }",
        "timeout 5 touch m",
        "env PATH=. ls",
        "git -c core.fsmonitor='touch m' status",
        "git $X status",
        "",
    ],
)
def test_an_allowlist_asks_about_anything_more(code):
    assert judge(allowing("ls *", "git status *", "timeout *", "env *"), code) == "ask"


@pytest.mark.parametrize(
    "code",
    [
        "rm x",
        "/bin/rm x",
        "\\rm x",
        "r''m x",
        '"r"m x',
        "$'rm' x",
        "r\\\nm x",
        "A=1 rm x 2>/dev/null",
        "cd a && make || rm x",
        'echo "$(echo `rm x`)"',
        "f() { rm x; }",
        "case a in a) rm x;; esac",
        'while read f; do rm "$f"; done < list',
        "! rm x",
        "ls\n\\rm x",
        "ls | sort | uniq # three\nrm x > log",
        "time -p rm x",
        "env -i -u A B=1 rm x",
        "sudo -u root -- nice -n 5 nohup rm x",
        "timeout -s KILL 5s rm x",
        "timeout --signal=KILL 5s command rm x",
        "ls | xargs -0 -n 1 rm",
        "ls | xargs -I {} sh -c 'rm {}'",
        "find . -name '*.o' -exec echo {} \\; -exec rm {} +",
        "bash -c 'rm x'",
        "bash -euo pipefail -c \"cd a; sh -lc 'rm x'\"",
        'bash -c "rm $FILE"',
        "eval 'rm x'",
        "trap 'rm x' EXIT",
        "alias del=rm",
        "watch -n 1 'rm x'",
        "bash <<'EOF'\nrm x\nEOF",
        "bash <<< 'rm x'",
        "cat <<EOF\n$(rm x)\nEOF",
        "cat <<EOF && rm x\ntext\nEOF",
        "git push",
        "git  'push' origin",
        "git -C repo push",
        "git -c a=b --no-pager --git-dir .git push -f",
        "git >log push",
        "cd a && git 2>&1 push",
        "kubectl -n prod --context=a delete pod x",
        "python3 -m pip install x",
        "uv run pip install x",
    ],
)
def test_a_denied_command_is_found_however_it_is_written(code):
    assert judge(denying("rm *", "git push *", "kubectl delete *", "pip install *"), code) == "deny"


@pytest.mark.parametrize(
    "code",
    [
        "$CMD x",
        '"$(which rm)" x',
        "/bin/r? x",
        "/bin/r[m] x",
        "{rm,x}",
        "$'\\x72m' x",
        "git $ACTION",
        "git pu{sh,}",
        "echo push | xargs git",
        'eval "$CODE"',
        'bash -c "$CODE"',
        "curl example.com | sh",
        "bash /dev/stdin",
        "source <(echo rm x)",
        "env -S 'rm x'",
        "sudo -s",
        "coproc rm x",
        "cat <<EOF\n`rm x`\nEOF",
        "cat <<-EOF\n\t$(rm x)\n\tEOF",
        "echo `echo \\`rm x\\``",
        "if then",
        "x=[\\[ rm ]]",
        'echo "$\\\n(rm x)"',
        "A=b\\\nc rm x",
        "A\\\n=b rm x",
        "[[\r a | rm ]]",
        "r\0m x",
    ],
)
def test_what_cannot_be_read_is_at_least_asked_about(code):
    assert judge(denying("rm *", "git push *"), code) != "allow"


@pytest.mark.parametrize(
    "code",
    [
        "echo rm x; echo 'git push' \"rm $x\"",
        "rmdir x",
        "git log --grep push",
        "git --no-pager log push",
        'git commit -m "$MESSAGE" && git add *.py',
        "git commit -m \"$(cat <<'EOF'\nDon't rm x\n\nIt's `git push` (again)\nEOF\n)\"",
        "cat > notes.md <<'EOF'\nrm x\n`git push` $(rm x)\nEOF\nwc -l notes.md",
        "cat <<EOF | tee out\nhome is $HOME, \\$(not run)\nEOF",
        "python3 - <<'PY'\nprint('rm')\nPY\n",
        "command -v rm",
        "ls | sort | uniq\necho done\nmake 2>&1 | tail\nls | sort | wc\ncat > f <<'EOF'\nx\nEOF",
        'export A=1 B="$A"; unset A; source .venv/bin/activate; bash build.sh',
        '[ -f x ] && [[ $y == a* ]] && echo $((1 + n)) ${#list[@]} "${x%.*}"',
        "find . -name '*.py' -print0 | xargs -0 grep -n 'rm ' 2>&1 | awk '{print $1}'",
        "for i in $(seq 3); do echo \"line $i\" >> f; done; sed -i 's/a$/b/' f",
        'case "$1" in -h|--help) echo hi;; *.txt) cat "$1";; *) exit 1;; esac',
        "curl -s \"http://a/?x=1&y=$Y\" \\\n  -H 'A: b' \\\n  -d '{\"a\": 1}' | jq -r '.a[]'",
        'set -euo pipefail\nx=(a b)\necho "cost: 5$" "${x[0]}"',
    ],
)
def test_a_denylist_leaves_ordinary_work_alone(code):
    assert judge(denying("rm *", "git push *"), code) == "allow"


def test_each_command_takes_its_first_rule_and_the_strictest_wins():
    rules = [
        {"command": "git push origin dev", "action": "allow"},
        {"command": "git push *", "action": "ask"},
        {"command": "rm *", "action": "deny"},
    ]
    assert judge(rules, "git push origin dev") == "allow"
    assert judge(rules, "git push origin dev; git push origin main") == "ask"
    assert judge(rules, "git push; rm x") == "deny"


def test_unreadable_code_is_still_denied_by_a_wider_rule_and_ignored_without_command_rules():
    assert judge([{"command": "ls *", "action": "allow"}, {"action": "deny"}], "ls '") == "deny"
    assert judge([{"command": "ls *", "action": "allow"}], "ls '") == "ask"
    assert judge([{"tool": "shell.exec", "command": "rm *", "action": "deny"}], "ls '") == "allow"


def test_an_open_quote_that_ends_in_a_wide_character_is_asked_about():
    assert judge(denying("rm *"), 'ok1"$\u0550\ufffd\t\x10@\ufffd\ufffd') == "ask"
    assert judge(denying("rm *"), 'echo "$x café') == "ask"


def test_wrappers_are_followed_to_their_limit():
    assert judge(denying("rm *"), "env " * reader.MAX_WRAPPERS + "rm x") == "deny"
    assert judge(denying("rm *"), "env " * (reader.MAX_WRAPPERS + 1) + "ls") == "ask"


HUGE = {
    "bytes": "#" * (reader.MAX_BYTES + 1),
    "nodes": "ls;" * reader.MAX_NODES,
    "nesting": "echo $(" * 20_000 + "ls" + ")" * 20_000,
    "unclosed": '"$(a ' * 50_000,
    "pipes": "a|" * (reader.MAX_PIPES + 1) + "a",
    "arrays": "a=(" * 300_000,
    "evals": "eval " * 100_000 + "ls",
    "options": "env " + "-i " * 100_000 + "ls",
}


@pytest.mark.parametrize("kind", HUGE)
def test_code_past_the_limits_is_asked_about(kind):
    assert judge(denying("rm *"), HUGE[kind]) == "ask"


def test_a_large_file_written_by_heredoc_is_within_the_limits():
    assert judge(denying("rm *"), "cat > f <<'EOF'\n" + "some $text here\n" * 10_000 + "EOF\nrm x") == "deny"
