"""Writing Markdown in which a document's text stays text."""

import re
from collections.abc import Iterable
from urllib.parse import quote

# Opens with one character class, which the engine scans for many times faster than for alternatives.
_SPECIAL = re.compile(
    r"""[\\|`*\[<&_~]
    (?: (?<=[\\|`*\[]) | (?<=<)(?=[A-Za-z/!?]) | (?<=&)(?=\#?\w+;) | (?<=~)(?=~)
      | (?<=_)(?![^\W_]) | (?<=_)(?<![^\W_]_) )""",
    re.VERBOSE,
)
_PAGE_NUMBER = re.compile(r"(?:[\W\d]{0,9}+(?:page|of)){0,2}\W*+\d{0,3}\W*+", re.IGNORECASE)
_RAISED = str.maketrans("0123456789+-\u2212=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans("0123456789+-\u2212=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: "\\" + match[0], text)


def line(text: str) -> str:
    """Text as one paragraph, which cannot pass for a heading, a quotation or a list."""
    return re.sub(r"^(?=[#>]|[-+] )", r"\\", escape(" ".join(text.split())))


def destination(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'+,;=")


def fenced(code: str, language: str = "") -> str:
    longest = max(map(len, re.findall("```+", code)), default=2)
    fence = "`" * (longest + 1)
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


def section(heading: str, items: Iterable[str], level: int = 2) -> str:
    """The distinct items as a list under a heading, or nothing."""
    listed = "\n".join(f"- {text}" for text in dict.fromkeys(map(line, items)) if text)
    return listed and f"{'#' * level} {heading}\n\n{listed}"


def margins(texts: Iterable[str], level: int = 2) -> str:
    """Headers and footers, but not those that only number the pages."""
    return section("Headers and footers", (text for text in texts if not _PAGE_NUMBER.fullmatch(text)), level)


def blocks(*parts: str) -> str:
    return "\n\n".join(part.strip("\n") for part in parts if part and not part.isspace())


def shifted(text: str, raised: bool) -> str:
    """A superscript or subscript in plain characters, so that ten squared does not read as 102."""
    table = _RAISED if raised else _LOWERED
    if all(ord(character) in table or character in " ,." for character in text):
        return text.translate(table)
    if raised and text.strip() not in ("st", "nd", "rd", "th", "®", "™"):
        return f"^({text})"
    return text
