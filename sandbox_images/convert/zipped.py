"""Formats kept in a ZIP archive, with the parts that anydoc passes over in silence."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import anydoc

from . import binary, markup, office, open_document, xlsx
from .job import Job, locked, unsupported
from .package import Package, attribute, text_of

_WORD_SHIFT = re.compile(
    rb'(<w:vertAlign w:val="(super|sub)script" ?/>(?:<[^>]*/>)*+</w:rPr>(?:<w:last\w+/>)?<w:t\b[^>]*>)([^<]+)'
)
_SLIDE_SHIFT = re.compile(rb'(baseline="(-?)[1-9]\d*"(?:(?!</a:[rp]>|<a:r>).){0,2000}?<a:t>)([^<]+)')


def convert(job: Job) -> str:
    package = Package(job.data)
    main = package.main_part()
    format: anydoc.Format | None = "xlsx" if main.startswith("xl/") else anydoc.format_from_bytes(job.data)
    job.format = format or ""
    if format == "xlsx" and main.endswith(".xml"):
        markdown = xlsx.convert(job, package, main)
    elif format == "xlsx":
        job.format = "xlsb"
        job.warn("Any hidden rows and columns, comments, charts, headers and footers were left out")
        markdown = binary.workbook(job)
    elif format == "docx":
        markdown = _docx(job, package, main or "word/document.xml")
    elif format == "pptx":
        markdown = _pptx(job, package, main)
    elif format in ("odt", "ods", "odp"):
        markdown = open_document.convert(job, package, format)
    elif format == "epub":
        if re.search(rb'URI="[^"]*\.x?html?"', package.read("META-INF/encryption.xml")):
            raise locked()
        markdown = office.to_markdown(package.repacked({}), format)
    else:
        raise unsupported("a ZIP archive that is no known document", "Unpack it, and convert each file")
    job.title = package.title()
    job.warn_of("Embedded files were left out", package.embedded_files())
    pictures = package.pictures()
    return office.with_pictures(job, markdown, len(pictures), lambda: map(package.read, pictures))


def _shift(match: re.Match[bytes]) -> bytes:
    return match[1] + markup.shifted(match[3].decode(), raised=match[2] not in (b"sub", b"-")).encode()


def _docx(job: Job, package: Package, main: str) -> str:
    body = package.read(main)
    texts = {main: body} | {
        part: package.read(part) for part in package.related(main, "footnotes", "endnotes")
    }
    repacked = package.repacked({part: _WORD_SHIFT.sub(_shift, xml) for part, xml in texts.items()})
    if b"<w:delText" in body:
        job.warn(office.TRACKED_CHANGES)
    if package.related(main, "aFChunk"):
        job.warn("Content imported from another format, which Word merges on opening, was left out")
    margins = (text_of(package.xml(part)) for part in package.related(main, "header", "footer"))
    comments = (
        _signed(attribute(comment, "author"), text_of(comment))
        for part in package.related(main, "comments")
        for comment in package.xml(part)
    )
    return office.with_asides(office.to_markdown(repacked, "docx"), comments, margins)


def _pptx(job: Job, package: Package, main: str) -> str:
    parts = package.relations(main)
    entries = package.xml(main).iterfind("{*}sldIdLst/{*}sldId")
    ids = [value for entry in entries for key, value in entry.items() if key.endswith("}id")]
    margins: list[str] = []
    slides, comments, hidden, damaged = {}, [], [], []
    for number, id in enumerate(ids, 1):
        part = parts[id].target if id in parts else ""
        source = package.read(part)
        try:
            slide = ElementTree.fromstring(source)
        except ElementTree.ParseError:
            damaged.append(number)
            continue
        slides[part] = _SLIDE_SHIFT.sub(_shift, source)
        if slide.get("show") in ("0", "false"):
            hidden.append(number)
        margins += map(text_of, _footers(slide))
        for target in package.related(part, "comments"):
            comments += [f"Slide {number}: {text_of(comment)}" for comment in package.xml(target)]
    job.warn_of("Hidden slides are included", hidden)
    job.warn_of("Slides that are damaged may be missing", damaged)
    return office.with_asides(office.to_markdown(package.repacked(slides), "pptx"), comments, margins)


def _footers(slide: Element) -> Iterator[Element]:
    return (shape for shape in slide.iterfind(".//{*}sp") if shape.find(".//{*}ph[@type='ftr']") is not None)


def _signed(author: str, text: str) -> str:
    return f"{author}: {text}" if author else text
