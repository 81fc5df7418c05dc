"""Bytes to text, as a browser does it."""

from w3lib.encoding import html_to_unicode


def decode(data: bytes, charset: str | None) -> tuple[str, str]:
    """The encoding that was used, and the text."""
    encoding, text = html_to_unicode(charset and f"text/plain; charset={charset}", data)
    return encoding, text
