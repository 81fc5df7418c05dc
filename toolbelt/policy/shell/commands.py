"""One simple command of shell code, and how a `command` pattern matches it."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from toolbelt.policy.patterns import glob

UNKNOWN = "\0"
"""Stands in a word for text that only the running shell knows, such as a variable's value."""

_MAX_SPELLINGS = 16
_GIT_VALUED = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
_GIT_HARMLESS = {"-C", "-P", "--no-pager", "--no-optional-locks"}


@dataclass
class Command:
    words: list[str]
    """Without quotes. Empty for a part that runs no program, such as an assignment."""
    plain: bool = True
    """False with a redirection or an assignment."""
    readable: bool = True
    """False when what it runs cannot be told from the text."""

    @cached_property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @cached_property
    def spellings(self) -> list[str]:
        """The command as written, and from each word on that may be its subcommand."""
        return [self._from(start) for start in sorted({1, *self._subcommand_starts()})[:_MAX_SPELLINGS]]

    @cached_property
    def allowable_spellings(self) -> list[str]:
        """Fewer, since a skipped option may itself run a program, as `git -c core.pager=…` does."""
        if not (self.plain and self.words) or self.program != self.words[0]:
            return []
        start = 1
        while self.program == "git" and start < len(self.words) and self.words[start] in _GIT_HARMLESS:
            start += 2 if self.words[start] in _GIT_VALUED else 1
        skippable = start > 1 and UNKNOWN not in "".join(self.words[:start])
        return [self._from(1), self._from(start)] if skippable else [self._from(1)]

    @cached_property
    def openings(self) -> frozenset[tuple[str, ...]]:
        """The first none, one and two words of each spelling."""
        pairs = [tuple(spelling.split(" ", 2)[:2]) for spelling in self.spellings]
        return frozenset(pair[:length] for pair in pairs for length in range(3))

    @cached_property
    def open_after(self) -> frozenset[tuple[str, ...]]:
        """The openings whose next word is unknown, and so could be any."""
        return frozenset(words[:-1] for words in self.openings if words and UNKNOWN in words[-1])

    def _from(self, start: int) -> str:
        return " ".join([self.program, *self.words[start:]])

    def _subcommand_starts(self) -> list[int]:
        """Only git's options are known. Any other program's may or may not take a value."""
        starts, after_option = [], ""
        for index, word in enumerate(self.words[1:], 1):
            is_git_value = self.program == "git" and after_option in _GIT_VALUED
            if word.startswith(("-", "+")) and not is_git_value:
                after_option = word
                continue
            if not is_git_value or UNKNOWN in word[:1]:
                starts.append(index)
            if not is_git_value and (self.program == "git" or not after_option or "=" in after_option):
                break
            after_option = ""
        return starts


class CommandPattern:
    def __init__(self, pattern: str) -> None:
        if re.search(r"(^|\s)(\|\|?|&&|>>?|<)(\s|$)|;\s", re.sub(r"'[^']*'|\"[^\"]*\"", "", pattern)):
            raise ValueError(
                "is matched with one command at a time, so it cannot hold |, &&, ; or a redirection"
            )
        program, *arguments = re.sub(r"[\"']", "", pattern).split() or [""]
        program = program.rpartition("/")[2]
        self._text = " ".join([program, *arguments])
        self._pieces = re.split(r"[*?]", self._text.removesuffix(" *"))
        self._open_ended = self._text.endswith("*")
        self._matches = glob(self._text, self._text.removesuffix(" *"))
        self.opening = tuple(takewhile(lambda word: not re.search(r"[*?]", word), [program, *arguments[:1]]))
        """The literal words that it starts with, by which most commands pass it over."""

    def allows(self, command: Command) -> bool:
        return any(map(self._matches, command.allowable_spellings))

    def matches(self, command: Command) -> bool:
        return any(map(self._matches, command.spellings))

    def may_match(self, command: Command) -> bool:
        """Whether some value of the command's unknown text could make it match."""
        return any(self._fits_around(each) for each in command.spellings if UNKNOWN in each)

    def _fits_around(self, spelling: str) -> bool:
        head, tail = spelling.partition(UNKNOWN)[0].rstrip(), spelling.rpartition(UNKNOWN)[2].lstrip()
        first, last = self._pieces[0], self._pieces[-1]
        wild = len(self._pieces) > 1
        bounded_first = first if wild else first + " "
        starts_alike = first.startswith(head) or (
            (wild or self._open_ended) and head.startswith(bounded_first)
        )
        return starts_alike and (self._open_ended or last.endswith(tail) or (wild and tail.endswith(last)))
