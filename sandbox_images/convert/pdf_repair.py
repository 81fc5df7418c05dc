"""Puts back what layout analysis loses from a page, by comparing it with the page's plain text."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

from . import markup

_WORD = re.compile(r"[^\W_]+")
_INLINE_TAG = re.compile(r"</?(?:u|s|sup|sub|br)>")
_SPACED_DASH = re.compile(r" - (?=(\w+))")
_LIST_ITEM = re.compile(r"\d{1,2}[.)]? ")
_LITERAL_TAG = re.compile(r"</?[A-Za-z][^<>\n]{0,80}>")
_MAX_LOST_SHARE = 0.3
_FULL_LINE_SHARE = 0.6


def reconcile(markdown: str, plain: str, page_number: int) -> str:
    lost = [line for line in _lost_lines(markdown, plain) if line.strip() != str(page_number)]
    if sum(map(len, lost)) > _MAX_LOST_SHARE * max(len(plain), len(markdown), 500):
        return markup.escape(plain)
    markdown = _with_line_breaks(_with_spaced_dashes(markdown, plain), plain)
    if "```" not in markdown:
        for tag in set(_LITERAL_TAG.findall(plain)):
            markdown = markdown.replace(f"\\{tag}", tag).replace(tag, f"\\{tag}")
    return markup.blocks(markdown, *map(markup.line, lost))


def with_links(markdown: str, links: list[tuple[str, str]]) -> str:
    """Each link goes on its words where they can be told from others, and else under the page."""
    unplaced = []
    for words, url in dict.fromkeys(links):
        words, target = " ".join(words.split()).strip(" .,;:()[]"), markup.destination(url)
        if f"]({url})" in markdown or f"]({target})" in markdown:
            continue
        before, found, after = markdown.partition(words) if words else (markdown, "", "")
        in_link = before.rfind("[") > before.rfind(")")
        if found and words not in after and not in_link:
            markdown = f"{before}[{words}]({target}){after}"
        else:
            unplaced.append(f"[{markup.escape(words or url)}]({target})")
    return markup.blocks(markdown, *unplaced)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def _lost_lines(markdown: str, plain: str) -> list[str]:
    """The two readers may order, split and join words differently, and none of that is a loss."""
    if not Counter(plain.split()) - Counter(markdown.split()):
        return []
    kept, wanted = _words(_INLINE_TAG.sub("", markdown)), _words(plain)
    missing = Counter(wanted) - Counter(kept)
    if not missing:
        return []
    kept_letters, wanted_letters = "".join(kept), "".join(wanted)
    # Right-to-left text and split words differ as words, but not in how often each letter occurs.
    if not Counter(wanted_letters) - Counter(kept_letters):
        return []

    def is_lost(words: list[str]) -> bool:
        absent = [word for word in words if word in missing]
        if any(
            len(word) > 2 and word not in kept_letters and word[::-1] not in kept_letters for word in absent
        ):
            return True
        letters = "".join(words)
        return len(absent) == len(words) and kept_letters.count(letters) < wanted_letters.count(letters)

    return [line for line in plain.splitlines() if (words := _words(line)) and is_lost(words)]


def _with_spaced_dashes(markdown: str, plain: str) -> str:
    for dash in _SPACED_DASH.finditer(plain):
        before = plain[max(dash.start() - 20, 0) : dash.start()].split()[-1:]
        if before and (joined := f"{before[0]}-{dash[1]}") not in plain:
            markdown = markdown.replace(joined, f"{before[0]} - {dash[1]}")
    return markdown


def _with_line_breaks(markdown: str, plain: str) -> str:
    """List items, code and the rows of a table with no borders are otherwise run into one paragraph."""
    lines = [line.strip() for line in plain.splitlines()]
    full_length = max(map(len, lines), default=0) * _FULL_LINE_SHARE
    for line, following in pairwise(lines):
        if line and (len(line) < full_length or line[-1].isdigit() or _LIST_ITEM.match(following)):
            at = markdown.find(f"{line[-20:]} {following[:20]}")
            if following and at >= 0 and markdown[markdown.rfind("\n", 0, at) + 1] not in "|#":
                at += len(line[-20:])
                markdown = f"{markdown[:at]}\n{markdown[at + 1 :]}"
    return markdown
