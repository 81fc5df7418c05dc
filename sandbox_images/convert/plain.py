"""Everything that is text rather than a container: which kind it is, and the simple kinds."""

import json
import re
from pathlib import PurePosixPath
from typing import Any

from . import delimited, mail, markup, web_page
from .decoding import decode
from .job import Job, corrupt, unsupported

_BINARY = re.compile(r"[\0-\x08\x0e-\x19\x1c-\x1f]")
_HTML_DOCUMENT = re.compile(
    r"\s*(?:(?:<\?.*?>|<!--.*?-->)\s*)*+<(?:!doctype\s+html|html|head|body|meta|title)[\s>]", re.I | re.S
)
_HTML_ELEMENT = re.compile(
    r"<(?:h[1-6]|p|div|table|ul|ol|article|section|main|span|a|br|form|pre)[\s>/]", re.I
)
_FENCED_DATA = re.compile(r"\s*```(csv|tsv|json)\s*\n")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def convert(job: Job) -> str:
    encoding, text = decode(job.data, job.charset)
    head = text[:8192]
    if len(_BINARY.findall(head)) > len(head) / 50:
        raise unsupported(
            "binary data of an unknown kind, or text in UTF-32 or in UTF-16 with no byte order mark",
            "Save it as PDF, DOCX, XLSX, HTML or UTF-8 text",
        )
    if not job.readable and mail.recognises(head):
        return mail.convert(job)
    if "\ufffd" in text:
        job.warn(f"Some bytes are not valid {encoding}, and appear as \ufffd")
    hints = {PurePosixPath(job.name or "").suffix.lower()[1:], (job.content_type or "").rpartition("/")[2]}
    if _is_html(head, hints):
        job.format = "html"
        return web_page.convert(job, text)
    if not (job.charset or encoding.startswith("utf")):
        job.warn(f"The file is not UTF-8, and was read as {encoding}. If letters look wrong, set 'encoding'")
    job.format = "txt"
    return text if job.readable else _structured(job, text, hints)


def _is_html(head: str, hints: set[str]) -> bool:
    if _HTML_DOCUMENT.match(head):
        return True
    opens_with_tag = head.lstrip().startswith("<") and not head.startswith("<?xml")
    if hints & {"html", "htm", "xhtml", "xhtml+xml"}:
        return opens_with_tag or ("</" in head and bool(_HTML_ELEMENT.search(head)))
    return opens_with_tag and not hints & {"md", "markdown", "xml"} and bool(_HTML_ELEMENT.search(head))


def _structured(job: Job, text: str, hints: set[str]) -> str:
    if (fenced := _FENCED_DATA.match(text)) and text.count("```") == 2 and text.rstrip().endswith("```"):
        text, hints = text.rstrip()[fenced.end() : -3], {fenced[1]}
    if re.match(r"\s*[\[{]", text) and (markdown := _json(job, text, hints)):
        return markdown
    if hints & {"md", "markdown"} and re.search(r"^#+ ", text, re.MULTILINE):
        job.format = "md"
    elif text.startswith("<?xml"):
        job.format = "xml"
        return markup.fenced(text, "xml")
    elif mark := delimited.separator(text, expected=bool(hints & {"csv", "tsv", "tab-separated-values"})):
        job.format = "tsv" if mark == "\t" else "csv"
        return delimited.convert(job, text, mark)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json(job: Job, text: str, hints: set[str]) -> str | None:
    """JSON is shown as written, since parsing it would round numbers and merge repeated keys."""
    if '"nbformat"' in text or "ipynb" in hints:
        try:
            value = json.loads(text)
        except ValueError as error:
            if "ipynb" in hints:
                raise corrupt(f"the notebook is not valid JSON: {error}") from None
        else:
            if isinstance(value, dict) and "nbformat" in value and isinstance(value.get("cells"), list):
                job.format = "ipynb"
                return _notebook(job, value)
    opening = r'\s*+(?:\[\s*+)*+(?:\{\s*+["}]|(?:"[^"]*+"|-?[\d.]++|true|false|null)?\s*+(?:,|\]\s*+(?:,|$)))'
    if not (re.match(opening, text) and text.rstrip().endswith(("}", "]"))):
        return None
    job.format = "json"
    return markup.fenced(text.replace("\r\n", "\n"), "json")


def _notebook(job: Job, notebook: dict[str, Any]) -> str:
    about = notebook.get("metadata", {})
    job.title = about.get("title")
    language = about.get("language_info", {}).get("name") or about.get("kernelspec", {}).get("language")
    parts, with_pictures = [], []
    for number, cell in enumerate(notebook["cells"], 1):
        source, kind = "".join(cell.get("source", "")), cell.get("cell_type")
        if kind == "markdown":
            parts.append(source)
        elif source.strip():
            parts.append(markup.fenced(source, (language or "python") if kind == "code" else ""))
        outputs = cell.get("outputs", [])
        parts += map(_output, outputs)
        kinds = [kind for output in outputs for kind in output.get("data", ())]
        if cell.get("attachments") or any(not kind.startswith("text/") for kind in kinds):
            with_pictures.append(number)
    job.warn_of("Pictures and other outputs that are not text were left out of cells", with_pictures)
    return markup.blocks(*parts)


def _output(output: dict[str, Any]) -> str:
    data = {
        kind: "".join(value) for kind, value in output.get("data", {}).items() if kind.startswith("text/")
    }
    if "text/markdown" in data:
        return data["text/markdown"]
    if "text/html" in data:
        return web_page.fragment(data["text/html"])
    text = "".join(output.get("text", "")) or "\n".join(output.get("traceback", ())) or data.get("text/plain")
    return markup.fenced(_ESCAPE_SEQUENCE.sub("", text)) if text else ""
