"""The text that the shell makes of a word, as far as it can be known without running anything."""

import re

from tree_sitter import Node

from toolbelt.policy.shell.commands import UNKNOWN

_BARE_PIECE = re.compile(r"\\\n|\\(.)|[*?]", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\\n|\\([$`"\\])')
_BRACES_OR_CLASS = re.compile(r"\{[^{}]*(?:,|\.\.)|\[[^\[]*\]")
_BARE = {"word", "number", "variable_name", "test_operator"}


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def words_of(nodes: list[Node], source: bytes) -> list[str]:
    """The grammar splits a word at a continued line, where the shell joins it."""
    words: list[list[Node]] = []
    for node in nodes:
        if words and not source[words[-1][-1].end_byte : node.start_byte].replace(b"\\\n", b""):
            words[-1].append(node)
        else:
            words.append([node])
    return [word_of(word) for word in words]


def word_of(nodes: list[Node]) -> str:
    """The nodes are the adjoining pieces of one word."""
    pieces = [piece for node in nodes for piece in _pieces(node)]
    word = "".join(map(_value, pieces))
    bare = "".join(text_of(piece) if piece.type in _BARE else "_" for piece in pieces)
    if _BRACES_OR_CLASS.search(bare):
        return re.split(r"[{\[]", word, maxsplit=1)[0] + UNKNOWN
    return word


def _pieces(node: Node) -> list[Node]:
    if node.type in ("command_name", "concatenation", "variable_assignment"):
        return [piece for child in node.children for piece in _pieces(child)]
    return [node]


def _value(node: Node) -> str:
    kind = node.type
    if kind in _BARE and not node.child_count:
        return _BARE_PIECE.sub(
            lambda found: found[1] or ("" if found[0] == "\\\n" else UNKNOWN), text_of(node)
        )
    if kind == "raw_string":
        return text_of(node)[1:-1]
    if kind == "string":
        return _double_quoted(node)
    if kind == "ansi_c_string":
        literal, backslash, _ = text_of(node)[2:-1].partition("\\")
        return literal + (UNKNOWN if backslash else "")
    return UNKNOWN if node.is_named or kind == "$" else text_of(node)


def _double_quoted(node: Node) -> str:
    source, position, literals = node.text or b"", 1, []
    for child in node.named_children:
        if child.type != "string_content":
            blanks = len(child.text or b"") - len((child.text or b"").lstrip())
            literals.append(source[position : child.start_byte - node.start_byte + blanks])
            position = child.end_byte - node.start_byte
    literals.append(source[position:-1])
    # Without its closing quote, the string has just lost a byte of its last character.
    return UNKNOWN.join(_QUOTED_ESCAPE.sub(r"\1", literal.decode(errors="replace")) for literal in literals)
