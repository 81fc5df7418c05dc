"""ODT, ODS and ODP."""

import re
from html import unescape

import anydoc

from . import markup, office
from .job import Job, locked
from .package import Package

_SHIFT_STYLE = re.compile(
    rb'style:name="([^"]+)"[^>]*><style:text-properties[^>]*style:text-position="(super|sub|-?[1-9])'
)
_SPAN = re.compile(rb'(<text:span text:style-name="([^"]+)">)([^<]+)')
_SHEET_NAME = re.compile(rb'<table:table [^>]*?table:name="([^"]*)')
_COMMENT = re.compile(rb"<office(?:ooo)?:annotation[ >].*?</\w+:annotation>", re.DOTALL)
_MARGIN = re.compile(
    rb"<(style:(?:header|footer)(?:-left|-first)?(?=>)|presentation:(?:header|footer)-decl)[^>]*>(.*?)</\1>",
    re.DOTALL,
)
_FIELD = re.compile(rb"<(?:dc:date|meta:|text:(?:page|sheet|date|time|title))[^>]*>[^<]*")
_SPACE = re.compile(rb"</text:p>|<text:(?:s|tab|line-break)[ /][^>]*>")


def convert(job: Job, package: Package, format: anydoc.Format) -> str:
    if b"encryption-data " in package.read("META-INF/manifest.xml"):
        raise locked()
    content = _with_shifts(package.read("content.xml"))
    repacked = package.repacked({"content.xml": _COMMENT.sub(b"", content)})
    if format == "ods":
        names = [unescape(name.decode()) for name in _SHEET_NAME.findall(content)]
        markdown = office.sheets(job, repacked, format, names)
        if b'table:display="false"' in content or b'table:visibility="' in content:
            job.warn("Hidden sheets, rows or columns are included")
        if b"<draw:" in content:
            job.warn("Charts and drawings were left out")
    else:
        markdown = office.to_markdown(repacked, format)
    if b"<text:deletion" in content:
        job.warn(office.TRACKED_CHANGES)
    margins = (xml for source in (package.read("styles.xml"), content) for _, xml in _MARGIN.findall(source))
    return office.with_asides(markdown, map(_text, _COMMENT.findall(content)), map(_text, margins))


def _with_shifts(content: bytes) -> bytes:
    raised = {name: not at.startswith((b"sub", b"-")) for name, at in _SHIFT_STYLE.findall(content)}

    def shift(span: re.Match[bytes]) -> bytes:
        if span[2] not in raised:
            return span[0]
        return span[1] + markup.shifted(span[3].decode(), raised[span[2]]).encode()

    return _SPAN.sub(shift, content) if raised else content


def _text(xml: bytes) -> str:
    spaced = _SPACE.sub(b" ", _FIELD.sub(b"", xml).replace(b"</dc:creator>", b": "))
    return unescape(re.sub(rb"<[^>]*>", b"", spaced).decode())
