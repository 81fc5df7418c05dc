"""Splits shell code into the simple commands that it would run."""

import re
import time
from collections import deque
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from toolbelt.policy.shell.commands import UNKNOWN, Command
from toolbelt.policy.shell.doubts import missed_line_ends, read_alike
from toolbelt.policy.shell.words import text_of, word_of, words_of
from toolbelt.policy.shell.wrappers import unwrap

MAX_BYTES = 1_000_000
MAX_NODES = 20_000
MAX_PIPES = 2000
MAX_WRAPPERS = 8
_MAX_PARSE_SECONDS = 0.15
_CHUNK_BYTES = 1024
_MAX_REPAIRS = 4

_SIMPLE = {"command", "declaration_command", "unset_command"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SEQUENCES = {"list", "pipeline", "negated_command"}
_ASSIGNING = {"variable_assignment", "function_definition", "c_style_for_statement"}
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "for", "do", "done", "case"}
_HARMLESS_EXPANSION = re.compile(r"\$\{#?(\w+|[@*?#])(\}|:?[-+?]|[#%/^,])|\$\(\([\d\s+*/%()-]*\)\)$")


def commands_in(code: str) -> list[Command]:
    """Never empty: code that runs nothing is one part with no words."""
    deadline = time.thread_time() + _MAX_PARSE_SECONDS
    for _ in range(_MAX_REPAIRS):
        reader = _Reader(deadline)
        commands = reader.read(code)
        if not reader.missed_ends or UNKNOWN in code or time.thread_time() > deadline:
            break
        source, cuts = code.encode(errors="replace"), [0, *sorted(reader.missed_ends), None]
        code = b";".join(source[start:end] for start, end in pairwise(cuts)).decode()
    return commands or [Command([])]


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


class _Reader:
    """Works from queues, so that deep nesting costs no stack, and within one budget for all of it."""

    def __init__(self, deadline: float) -> None:
        self.missed_ends: set[int] = set()
        """Where a `;` would make the grammar see the end of a line that it ran over."""
        self._commands: list[Command] = []
        self._scripts: deque[tuple[str, bool, int]] = deque()
        self._outer_redirects: dict[int, list[Node]] = {}
        self._readable = True
        self._changes_state = False
        self._nodes_left = MAX_NODES
        self._bytes_left = MAX_BYTES
        self._pipes_left = MAX_PIPES
        self._deadline = deadline
        self._source = b""
        self._depth = 0

    def read(self, code: str) -> list[Command]:
        self._scripts.append((code, True, 0))
        while self._scripts and self._nodes_left > 0:
            script, plain, self._depth = self._scripts.popleft()
            self._readable &= UNKNOWN not in script
            self._source = script.replace(UNKNOWN, "${_}").encode(errors="replace")
            self._outer_redirects.clear()
            if root := self._parse():
                self._walk(root, plain)
        if not self._readable or self._nodes_left <= 0:
            self._commands.append(Command([], readable=False))
        elif self._changes_state:
            self._commands.append(Command([]))
        return self._commands

    def _parse(self) -> Node | None:
        self._bytes_left -= len(self._source)
        self._pipes_left -= self._source.count(b"|")
        if min(self._bytes_left, self._pipes_left) < 0 or not self._parses_in_time():
            self._readable = False
            return None
        root = Parser(_language()).parse(self._source).root_node
        self._readable &= not root.has_error
        return root

    def _parses_in_time(self) -> bool:
        """Some inputs take the parser quadratic time. Past the deadline it is told that the text ended.

        A broken pipeline is the exception: it is slow after its end, which is why pipes are counted.
        """

        def chunk(offset: int, _: object) -> bytes:
            return (
                self._source[offset : offset + _CHUNK_BYTES] if time.thread_time() < self._deadline else b""
            )

        if len(self._source) <= _CHUNK_BYTES:
            return True
        Parser(_language()).parse(chunk)
        return time.thread_time() < self._deadline

    def _walk(self, root: Node, plain: bool) -> None:
        stack = [(root, plain)]
        while stack and self._nodes_left > 0:
            node, plain = stack.pop()
            self._nodes_left -= 1 + node.child_count // 2 + (node.end_byte - node.start_byte) // 4096
            if self._nodes_left > 0:
                stack.extend(reversed(self._visit(node, plain)))

    def _visit(self, node: Node, plain: bool) -> list[tuple[Node, bool]]:
        """Note what this node runs, and give the children to visit, each with whether it is still plain."""
        kind, children = node.type, node.children
        self._readable &= read_alike(node, children, self._source)
        if self._depth == 0 and node.start_point.row != node.end_point.row:
            self.missed_ends.update(missed_line_ends(node, children, self._source))
        self._changes_state |= kind in _ASSIGNING or _may_assign(node)
        if kind in _SIMPLE:
            self._simple(node, plain)
        elif kind == "test_command":
            self._commands.append(_test(node, plain))
        elif kind == "redirected_statement":
            self._changes_state |= node.child_by_field_name("body") is None
            self._pass_redirects_on(node)
            plain = False
        elif kind == "command_substitution" and any(child.type in _REDIRECTS for child in children):
            self._changes_state = True
        return [(child, plain) for child in children if child.is_named]

    def _pass_redirects_on(self, statement: Node) -> None:
        """The grammar hangs the end of `a && b >f c` on the whole list, though it belongs to `b`."""
        last = statement.child_by_field_name("body")
        while last and last.type in _SEQUENCES and last.named_child_count:
            last = last.named_children[-1]
        redirects = [child for child in statement.children if child.type in _REDIRECTS]
        redirects += self._outer_redirects.pop(statement.id, [])
        if last and last.type in (*_SIMPLE, "redirected_statement"):
            self._outer_redirects[last.id] = redirects
        elif any(map(_arguments_after, redirects)):
            self._readable = False

    def _simple(self, node: Node, plain: bool) -> None:
        pieces: list[Node] = []
        redirects = self._outer_redirects.pop(node.id, [])
        for child in node.children:
            if child.type in _REDIRECTS:
                redirects.append(child)
            elif child.type == "variable_assignment" and node.type == "command" and not pieces:
                plain = False
            elif child.type != "comment":
                pieces.append(child)
        pieces += [argument for redirect in redirects for argument in _arguments_after(redirect)]
        plain &= not redirects and not any(piece.type == "variable_assignment" for piece in pieces)
        self._run(words_of(pieces, self._source), plain, redirects)

    def _run(self, words: list[str], plain: bool, redirects: list[Node]) -> None:
        pending = deque([(words, self._depth)])
        while pending:
            words, depth = pending.popleft()
            command = Command(words, plain)
            self._commands.append(command)
            self._nodes_left -= 1 + len(words) // 8
            if words and (UNKNOWN in words[0] or "=" in words[0] or words[0] in _KEYWORDS):
                self._readable = False
            if not (wrapped := unwrap(command)):
                continue
            self._readable &= wrapped.readable and not wrapped.runs_stdin and depth < MAX_WRAPPERS
            if depth < MAX_WRAPPERS:
                scripts = wrapped.scripts + (_fed_text(redirects) if wrapped.runs_stdin else [])
                self._scripts.extend((script, plain, depth + 1) for script in scripts)
                pending.extend((inner, depth + 1) for inner in wrapped.commands if inner)
                self._changes_state |= wrapped.assigns


def _arguments_after(redirect: Node) -> list[Node]:
    """Words that follow a redirection are still the command's."""
    if redirect.type == "file_redirect":
        closes = any(child.type in ("<&-", ">&-") for child in redirect.children)
        return redirect.children_by_field_name("destination")[0 if closes else 1 :]
    nested = [word for each in redirect.children_by_field_name("redirect") for word in _arguments_after(each)]
    return redirect.children_by_field_name("argument") + nested


def _fed_text(redirects: list[Node]) -> list[str]:
    bodies = [text_of(child) for each in redirects for child in each.children if child.type == "heredoc_body"]
    strings = [word_of(each.named_children[-1:]) for each in redirects if each.type == "herestring_redirect"]
    return bodies + strings


def _test(node: Node, plain: bool) -> Command:
    """`[[` does arithmetic, and `-v` reads subscripts, and either can run what a variable holds."""
    words = re.sub(r"[\"']", "", text_of(node)).split()
    return Command(words, plain and words[:1] == ["["] and not re.search(r"[<>]|-v", text_of(node)))


def _may_assign(node: Node) -> bool:
    """Loops set a variable. Arithmetic and the rarer expansions may set one, or run what one holds."""
    match node.type:
        case "for_statement":
            variable = node.child_by_field_name("variable")
            return variable is None or not text_of(variable).islower()
        case "expansion" | "arithmetic_expansion":
            return not _HARMLESS_EXPANSION.match(text_of(node))
        case "compound_statement":
            return node.children[0].type == "(("
    return False
