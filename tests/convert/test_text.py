import json
from email.message import EmailMessage

import pytest

PAGE = """<!doctype html><html><head><title>Café &amp; bar</title><style>p {color: red}</style></head>
<body><form><h1>Menu</h1><p>See <a href="prices">prices</a>, &lt;script&gt; and 10<sup>2</sup>.</p>
<ul><li>tea</li></ul><table><tr><th>a|b</th></tr><tr><td>one<br>two</td></tr></table>
<div hidden>second tab</div><pre>if a &lt;b: *p</pre><img alt="logo" src="data:image/png;base64,AAAA">
<script>alert(1)</script></form></body></html>"""


async def test_a_page_keeps_its_structure_and_loses_its_code(convert):
    result = await convert(PAGE, "menu.txt", base_url="https://example.com/food/")
    assert (result.format, result.title) == ("html", "Café & bar")
    assert result.markdown.startswith("# Menu\n\nSee [prices](https://example.com/food/prices), &lt;script>")
    for text in (
        "10<sup>2</sup>",
        "- tea",
        "| a\\|b |",
        "| one<br>two |",
        "second tab",
        "if a <b: *p",
        "logo",
    ):
        assert text in result.markdown
    assert not any(text in result.markdown for text in ("color", "alert", "base64"))
    assert "Pictures embedded" in result.warnings[0]


async def test_deeply_nested_text_is_kept_or_named(convert):
    result = await convert("<html><body><p>top</p>" + "<div>" * 3000 + "bottom")
    assert "bottom" in result.markdown or result.warnings


@pytest.mark.parametrize("length", [1, 60])
async def test_the_readable_text_is_the_article_without_navigation(convert, length):
    article = "".join(f"<p>Berth {n} was dredged, and takes ships at any tide.</p>" for n in range(length))
    page = f"<body><nav><a href='/'>Home</a></nav><article><h1>Harbour</h1>{article}</article></body>"
    readable = (await convert(page, readable=True)).markdown
    assert readable.startswith("# Harbour") and f"Berth {length - 1} was" in readable


async def test_a_page_that_is_all_navigation_is_read_whole(convert):
    links = "".join(f"<li><a href='/{n}'>Entry number {n}</a></li>" for n in range(40))
    index = await convert(f"<html><body><p>Index</p><nav><ul>{links}</ul></nav></body></html>", readable=True)
    assert "Entry number 39" in index.markdown


async def test_the_readable_text_of_plain_text_is_itself(convert):
    assert (await convert("a,b\n1,2\n", "s.csv", readable=True)).markdown == "a,b\n1,2\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe und Maße für Küchen", "cp1252"),
        ("Привет, как дела сегодня", "cp1251"),
        ("東京の天気は晴れです", "cp932"),
    ],
)
async def test_an_encoding_is_detected_and_named(convert, text, encoding):
    result = await convert(text.encode(encoding))
    assert result.markdown == text
    assert encoding in result.warnings[0]


async def test_a_declared_encoding_wins(convert):
    result = await convert("£5".encode("cp1252"), charset="windows-1252")
    assert (result.markdown, result.warnings) == ("£5", [])


@pytest.mark.parametrize(
    "text",
    [
        "Dear Ann, hello.\nThanks, Bob.\nYes, please.\nNo, never.\n",
        "int a = 1;\nint b = 2;\nint c = 3;\n",
        "| a | b |\n|---|---|\n| 1 | 2 |\n",
        "[1] See the appendix [2]",
        "From: the desk of Ann\nTo: whom it may concern\n\nHello\n",
        "A PDF starts with %PDF-1.7 and so on.\n",
    ],
)
async def test_text_that_resembles_another_format_stays_as_it_is(convert, text):
    result = await convert(text)
    assert (result.format, result.markdown) == ("txt", text)


async def test_json_is_fenced_as_written(convert):
    source = '{"id": 12345678901234567890.10, "code": "```"}'
    result = await convert(source)
    assert (result.format, result.markdown) == ("json", f"````json\n{source}\n````")


async def test_a_notebook_keeps_its_cells_and_outputs(convert):
    outputs = [
        {"output_type": "stream", "text": ["42\n"]},
        {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Study"]},
        {"cell_type": "code", "source": "print(42)", "outputs": outputs},
    ]
    result = await convert(json.dumps({"nbformat": 4, "cells": cells}), "study.json")
    assert (result.format, result.title) == ("ipynb", "Study")
    assert result.markdown.startswith(
        "# Study\n\n```python\nprint(42)\n```\n\n```\n42\n```\n\n```\nKeyError\n```"
    )
    assert result.warnings[0].endswith("cells: 2")


async def test_a_message_gives_its_richest_body_and_names_its_attachments(convert):
    message, forwarded = EmailMessage(), EmailMessage()
    message["From"], message["To"], message["Subject"] = "ann@example.com", "bob@example.com", "Grüße"
    message.set_content("plain words")
    message.add_alternative("<p>rich <b>wörds</b></p>", subtype="html", charset="iso-8859-1")
    message.add_attachment(b"%PDF", maintype="application", subtype="pdf", filename="plan.pdf")
    forwarded["Subject"] = "Earlier"
    forwarded.set_content("older words")
    message.add_attachment(forwarded)
    result = await convert(bytes(message))
    assert (result.format, result.title) == ("eml", "Grüße")
    assert all(text in result.markdown for text in ("ann@example.com", "rich **wörds**", "older words"))
    assert "plain words" not in result.markdown
    assert result.warnings == ["Attachments were left out: plan.pdf"]


async def test_raw_bytes_in_a_message_are_read(convert):
    result = await convert("From: a@example.com\nSubject: Grüße\n\nSchöne Grüße aus Köln\n".encode("cp1252"))
    assert result.title.startswith("Gr") and "Schöne Grüße aus Köln" in result.markdown


async def test_a_mailbox_gives_every_message(convert):
    message = "From ann@example.com Mon Jan  1 10:00:00 2024\nFrom: ann@example.com\nSubject: {}\n\nHello\n\n"
    markdown = (await convert(message.format("One") + message.format("Two"))).markdown
    assert "# One" in markdown and "# Two" in markdown
