"""Which files a batch conversion reads, where each one goes, and which are done already."""

import itertools
import json
import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

JOURNAL = ".toolbelt-convert"
"""In the output folder: a JSON line for each output, naming its source and how that was converted."""


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    stamp: str
    """Changes with the source or the options."""


class Batch:
    """An output replaces nothing but an earlier output of the same source."""

    def __init__(self, sources: Sequence[Path], folder: Path, options: object) -> None:
        self.jobs: list[Job] = []
        self.failures: list[OSError] = []
        self.unchanged = 0
        self._folder = folder.resolve()
        self._journal = self._read_journal()
        self._taken = {_folded(name) for name, _ in self._journal.values()}
        found = self._find(sources)
        self._taken |= {_folded(parent) for place, _ in found.values() for parent in place.parents}
        stems = Counter(_folded(place.with_suffix("")) for place, _ in found.values())
        for source, (place, status) in found.items():
            stamp = json.dumps([status.st_size, status.st_mtime_ns, options])
            name, converted = self._journal.get(self._key(source), ("", ""))
            if converted == stamp and (self._folder / name).is_file():
                self.unchanged += 1
                continue
            name = name or self._claim(place, alone=stems[_folded(place.with_suffix(""))] == 1)
            self.jobs.append(Job(source, self._folder / name, stamp))

    def record(self, job: Job) -> None:
        entry = [self._key(job.source), str(job.target.relative_to(self._folder)), job.stamp]
        with (self._folder / JOURNAL).open("a") as journal:
            journal.write(f"\n{json.dumps(entry)}")

    def _read_journal(self) -> dict[str, tuple[str, str]]:
        entries = {}
        with suppress(FileNotFoundError):
            for line in (self._folder / JOURNAL).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A crash can leave half a line.
                    source, name, stamp = json.loads(line)
                    if (self._folder / name).resolve().is_relative_to(self._folder):
                        entries[source] = (name, stamp)
        return entries

    def _key(self, source: Path) -> str:
        return os.path.relpath(source.parent.resolve() / source.name, self._folder)

    def _find(self, sources: Sequence[Path]) -> dict[Path, tuple[Path, os.stat_result]]:
        """Each file, with its place under the output folder."""
        seen = {name for name, _ in self._journal.values()}
        found = {}
        for source in sources:
            root = Path(source.resolve().name) if len(sources) > 1 else Path()
            for file in self._walk(source) if source.is_dir() else [source]:
                try:
                    status = file.stat()
                except OSError as error:
                    self.failures.append(error)
                    continue
                if (key := self._key(file)) not in seen and (file == source or stat.S_ISREG(status.st_mode)):
                    seen.add(key)
                    found[file] = (
                        Path(file.name) if file == source else root / file.relative_to(source),
                        status,
                    )
        return found

    def _walk(self, top: Path) -> Iterator[Path]:
        visited = {top.resolve(), self._folder}
        for parent, folders, files in os.walk(top, onerror=self.failures.append, followlinks=True):
            fresh = {
                Path(parent, name).resolve(): name for name in sorted(folders) if not name.startswith(".")
            }
            folders[:] = [name for real, name in fresh.items() if real not in visited]
            visited |= fresh.keys()
            yield from (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))

    def _claim(self, place: Path, alone: bool) -> str:
        plain = [place.with_suffix(".md")] if alone else []
        numbered = (f"{place}-{number}.md" for number in itertools.count(2))
        names = map(str, itertools.chain(plain, [f"{place}.md"], numbered))
        free = next(
            n for n in names if _folded(n) not in self._taken and not os.path.lexists(self._folder / n)
        )
        self._taken.add(_folded(free))
        return free


def _folded(path: Path | str) -> str:
    """Some file systems take names that differ in case or composition for one."""
    return unicodedata.normalize("NFC", str(path)).casefold()
