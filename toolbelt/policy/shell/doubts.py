"""Where tree-sitter's grammar and a real shell could disagree about what runs. Such code is unreadable."""

import re

from tree_sitter import Node

from toolbelt.policy.shell.words import text_of

_ESCAPE = re.compile(r"\\.", re.DOTALL)
_SUBSTITUTION = re.compile(r"`|\$[(\[{]")
_BLANKS = re.compile(rb"(?:[ \t]|\\\n)*")
_BLANK_LINES = re.compile(rb"(?:[ \t\n]|\\\n)*")
_LINE_END = re.compile(rb"[ \t]*\n|[ \t]+#")
_WORD_END = re.compile(rb"(?:\\\n)*(?:[ \t\n;&|)<>`]|\Z)")
_ON_ONE_LINE = {
    "command",
    "concatenation",
    "declaration_command",
    "file_redirect",
    "herestring_redirect",
    "redirected_statement",
    "unset_command",
    "variable_assignment",
    "variable_assignments",
}


def read_alike(node: Node, children: list[Node], source: bytes) -> bool:
    match node.type:
        case "word" if node.parent and node.parent.type != "expansion":
            return not re.search(r"[\s`'\"]|\$[\w({\[]", _unescaped(text_of(node)), re.ASCII)
        case "word" | "regex" | "extglob_pattern":
            return not re.search(r"[`'\"\n]|[$<>][(\[{]", _unescaped(text_of(node)))
        case "string_content":
            return not _substitutes(text_of(node))
        case "expansion":
            # Whether these quote anything depends on the operator, and on the quotes outside.
            return not re.search(r"'[^']*[`$}\"]", text_of(node)[:-1])
        case "ansi_c_string":
            return "\\'" not in text_of(node)
        case "comment":
            before = source[max(node.start_byte - 2, 0) : node.start_byte]
            return re.search(rb"\A\Z|(?<!\\)[ \t\n;&|(]\Z", before) is not None
        case "command_substitution" if children[0].type != "$(":
            inner = text_of(node).strip().removeprefix("$")[1:-1]
            return not re.search(r"[`\\#]", inner) and _only_blanks_between(node, children, source)
        case "heredoc_redirect":
            return _heredoc_alike(node, children, source)
        case "redirected_statement" if children[-1].type == "heredoc_redirect" and len(children) == 2:
            # The grammar drops the dash of `python - <<EOF`, which changes nothing that rules match.
            return source[children[0].end_byte : children[1].start_byte] in (b"", b" ", b" - ")
        case "string":
            return "$\\" not in text_of(node).replace('$\\"', "")
        case "concatenation" if any(child.type == "``" for child in children):
            return False
        case "variable_assignment" if not _WORD_END.match(source, node.end_byte) or "=\\\n" in text_of(node):
            return False
        case "heredoc_body" | "raw_string":
            return True
        case "simple_expansion":
            return re.fullmatch(r"\s*\$(\w+|[-@*#?$!])", text_of(node)) is not None
        case "test_command":
            return re.fullmatch(r"\[\[ .* \]\]|\[ [^;&|\n]* \]", text_of(node), re.DOTALL) is not None
    return _only_blanks_between(node, children, source)


def missed_line_ends(node: Node, children: list[Node], source: bytes) -> list[int]:
    """After a pipeline of three, or before a backslash, the grammar may take the next line as arguments."""
    if node.type not in _ON_ONE_LINE:
        return []
    words = [child for child in children[:-1] if child.is_named and child.type != "comment"]
    return [word.end_byte for word in words if _LINE_END.match(source, word.end_byte)]


def _unescaped(text: str) -> str:
    return _ESCAPE.sub("_", text.replace("\\\n", "") if "\\\\" not in text else text)


def _substitutes(text: str) -> bool:
    return _SUBSTITUTION.search(_unescaped(text)) is not None


def _only_blanks_between(node: Node, children: list[Node], source: bytes) -> bool:
    """The grammar also skips carriage returns and escaped blanks, which the shell takes as text."""
    blanks = _BLANKS if node.type in _ON_ONE_LINE else _BLANK_LINES
    position = 0 if node.type == "program" else node.start_byte
    for child in children:
        if not blanks.fullmatch(source, position, child.start_byte):
            return False
        position = child.end_byte
    return True


def _heredoc_alike(node: Node, children: list[Node], source: bytes) -> bool:
    """The body must end at the shell's line, and hold no substitution that the grammar passed over."""
    parts = {child.type: child for child in children}
    if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
        return False
    start, body, end = parts["heredoc_start"], parts["heredoc_body"], parts["heredoc_end"]
    opening = re.fullmatch(r"""(\\?)([\w.-]+)|(['"])([^'"\\\n]+)\3""", text_of(start))
    if opening is None or source[start.end_byte : start.end_byte + 1] not in b" \t\n":
        return False
    tabs = rb"\t*" if "<<-" in parts else b""
    delimiter = re.escape((opening[2] or opening[4]).encode())
    closing = re.compile(rb"^" + tabs + delimiter + rb"$", re.MULTILINE).search(source, start.end_byte)
    line_end = source.rfind(b"\n", 0, body.start_byte)
    if closing is None or closing.end() != end.end_byte or line_end < start.end_byte:
        return False
    before_body = [child for child in children if child.end_byte <= line_end]
    if source[before_body[-1].end_byte : body.start_byte].strip() or b"\n" in source[
        start.end_byte : before_body[-1].end_byte
    ].replace(b"\\\n", b""):
        return False
    if opening[1] or opening[3]:
        return True
    position, literal = body.start_byte, b""
    for child in body.named_children:
        if child.type != "heredoc_content":
            literal += source[position : child.start_byte] + b"_"
            position = child.end_byte
    text = (literal + source[position : end.start_byte]).decode()
    joined = re.sub(rb"\\\n", b"", source[body.start_byte : end.start_byte])
    return not (_substitutes(text) or text.endswith("\\\n") or closing.re.search(joined))
