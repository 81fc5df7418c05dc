"""The ZIP containers of Office, OpenDocument and EPUB files."""

import io
import posixpath
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .job import locked, too_large

MAX_EXPANDED_BYTES = 2 * 2**30
MAX_PART_BYTES = 128 * 2**20
MAX_PARTS = 100_000
_MAX_REPACKED_BYTES = 512 * 2**20
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".emf", ".wmf", ".wdp")
_RECORDINGS = (".mp3", ".mp4", ".m4a", ".m4v", ".mov", ".wav", ".wmv", ".avi")


class Relation(NamedTuple):
    kind: str
    target: str
    """A part's name, or the URL of something outside."""


class Package:
    """`zipfile` gives no more of a part than its declared size, so those sizes can be trusted."""

    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        parts = self._archive.infolist()
        if any(part.flag_bits & 1 for part in parts):
            raise locked()
        if len(parts) > MAX_PARTS:
            raise too_large(f"its archive has more than {MAX_PARTS:,} parts")
        if sum(part.file_size for part in parts) > MAX_EXPANDED_BYTES:
            raise too_large(f"its archive expands to more than {MAX_EXPANDED_BYTES >> 30} GB")
        # Office ignores the case of a part's name, and the slant of its slashes.
        named = {part.filename.replace("\\", "/"): part for part in parts if not part.is_dir()}
        self.names = list(named)
        self._parts = {name.lower(): part for name, part in named.items()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(self._parts[name.lower()]) if name in self else io.BytesIO()

    def read(self, name: str) -> bytes:
        if self._size(name) > MAX_PART_BYTES:
            raise too_large(f"its part {name} expands to more than {MAX_PART_BYTES >> 20} MB")
        with self.open(name) as part:
            return part.read(self._size(name) + 1)

    def xml(self, name: str) -> Element:
        return ElementTree.fromstring(self.read(name) or b"<absent/>")

    def relations(self, name: str) -> dict[str, Relation]:
        folder, file = posixpath.split(name)
        found = {}
        for relation in self.xml(posixpath.join(folder, "_rels", f"{file}.rels")):
            target = relation.get("Target", "")
            if relation.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            found[relation.get("Id", "")] = Relation(relation.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, name: str, *kinds: str) -> list[str]:
        return [target for kind, target in self.relations(name).values() if kind in kinds]

    def main_part(self) -> str:
        return next(iter(self.related("", "officeDocument")), "")

    def title(self) -> str | None:
        names = ("docProps/core.xml", "meta.xml", *(name for name in self.names if name.endswith(".opf")))
        return next(filter(None, (self.xml(name).findtext(".//{*}title") for name in names)), None)

    def pictures(self) -> list[str]:
        return [name for name in self._ending(_PICTURES) if "thumbnail" not in name.lower()]

    def embedded_files(self) -> list[str]:
        """A chart keeps its data in a workbook, which is not counted: the chart is shown as a table."""
        charts = [name for name in self.names if "/charts/chart" in name]
        chart_data = {target for chart in charts for target in self.related(chart, "package")}
        embedded = [name for name in self.names if "/embeddings/" in name and name not in chart_data]
        return [posixpath.basename(name) for name in (*embedded, *self._ending(_RECORDINGS))]

    def repacked(self, replacements: Mapping[str, bytes]) -> bytes:
        """Uncompressed, with some parts replaced, and with media emptied to spare the parser's memory."""
        emptied = dict.fromkeys(self._ending(_PICTURES + _RECORDINGS), b"")
        ready = {**emptied, **replacements}
        if sum(self._size(name) for name in self.names if name not in emptied) > _MAX_REPACKED_BYTES:
            raise too_large(f"its text expands to more than {_MAX_REPACKED_BYTES >> 20} MB")
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in self.names:
                archive.writestr(name, ready[name] if name in ready else self.read(name))
        return buffer.getvalue()

    def _size(self, name: str) -> int:
        return self._parts[name.lower()].file_size if name in self else 0

    def _ending(self, suffixes: tuple[str, ...]) -> Iterator[str]:
        return (name for name in self.names if name.lower().endswith(suffixes))


def attribute(element: Element, name: str) -> str:
    """By local name, since the strict and the transitional formats differ in their namespaces."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def text_of(element: Element) -> str:
    """The text runs of Office XML, with a space between paragraphs and for each tab."""
    nodes = ((node.tag.rpartition("}")[2], node.text) for node in element.iter())
    runs = (text or "" if tag in ("t", "text") else " " * (tag in ("p", "tab", "br")) for tag, text in nodes)
    return "".join(runs).strip()
