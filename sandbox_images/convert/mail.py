"""E-mail: MIME messages, mailboxes and Outlook's own files."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage

import olefile

from . import markup, web_page
from .decoding import decode
from .job import Job

_FIELD = re.compile(r"^([\w-]+):", re.MULTILINE)
_MAILBOX_SEPARATOR = re.compile(rb"^From \S+ +\w{3} \w{3} [ \d]\d .*\n", re.MULTILINE)
_SHOWN = ("From", "To", "Cc", "Bcc", "Reply-To", "Date")


def recognises(head: str) -> bool:
    header = re.split(r"\n\r?\n", head, maxsplit=1)[0]
    if not all(re.match(r"[\w.-]+:|[ \t]|From ", line) for line in header.split("\n")[:-1]):
        return False
    fields = {name.lower() for name in _FIELD.findall(header)}
    addressed = "from" in fields and "@" in header and bool(fields & {"to", "subject", "date"})
    return addressed or bool(fields & {"mime-version", "received", "delivered-to", "return-path"})


def convert(job: Job) -> str:
    job.format = "eml"
    data = job.data.removeprefix(b"\xef\xbb\xbf")
    sources = _MAILBOX_SEPARATOR.split(data) if data.startswith(b"From ") else [data]
    attachments: list[str] = []
    messages = (email.message_from_bytes(source, policy=email.policy.default) for source in sources if source)
    parts = [part for message in messages for part in _message(job, message, attachments)]
    job.warn_of("Attachments were left out", attachments)
    return markup.blocks(*parts)


def convert_outlook(job: Job, storage: olefile.OleFileIO) -> str:
    def text(tag: str, folder: str = "") -> str:
        for kind, encoding in (("001F", "utf-16-le"), ("001E", "cp1252"), ("0102", "utf-8")):
            if storage.exists(stream := f"{folder}__substg1.0_{tag}{kind}"):
                return str(storage.openstream(stream).read(), encoding, "replace").rstrip("\0")
        return ""

    job.format = "msg"
    folders = sorted({path[0] for path in storage.listdir() if path[0].startswith("__attach")})
    job.warn_of("Attachments were left out", (text("3707", f"{name}/") or "unnamed" for name in folders))
    body = text("1000").replace("\r\n", "\n") or web_page.fragment(text("1013"))
    if not body and text("1009"):
        job.warn("The body was left out: it is stored only as compressed RTF")
    fields = {
        "From": f"{text('0C1A')} {text('5D01') or text('0C1F')}",
        "To": text("0E04"),
        "Cc": text("0E03"),
    }
    return markup.blocks(_heading(job, text("0037"), fields), body)


def _heading(job: Job, subject: str, fields: dict[str, str]) -> str:
    job.title = job.title or subject
    listed = "\n".join(
        f"- **{name}:** {markup.line(value)}" for name, value in fields.items() if value.strip()
    )
    return markup.blocks(subject and f"# {markup.line(subject)}", listed)


def _message(job: Job, message: EmailMessage, attachments: list[str]) -> Iterator[str]:
    yield _heading(
        job, str(message.get("Subject", "")), {name: str(message.get(name, "")) for name in _SHOWN}
    )
    yield from _body(job, message, attachments)


def _body(job: Job, part: EmailMessage, attachments: list[str]) -> Iterator[str]:
    kind = part.get_content_type()
    if kind == "message/rfc822":
        yield from _message(job, part.get_content(), attachments)
    elif part.is_multipart():
        children = [child for child in part.iter_parts() if isinstance(child, EmailMessage)]
        if kind == "multipart/alternative":
            # The richest comes last. Only one of the bodies is kept, but an invitation beside them is named.
            bodies = [markup.blocks(*_body(job, child, attachments)) for child in children]
            yield next(filter(None, reversed(bodies)), "")
        else:
            for child in children:
                yield from _body(job, child, attachments)
    elif (kind in ("text/plain", "text/html") or kind.startswith("multipart/")) and not part.is_attachment():
        content = part.get_payload(decode=True)
        _, text = decode(content if isinstance(content, bytes) else b"", part.get_content_charset())
        yield web_page.fragment(text) if kind == "text/html" else text.replace("\r\n", "\n")
    else:
        attachments.append(part.get_filename() or kind)
