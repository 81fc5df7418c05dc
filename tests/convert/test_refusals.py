import gzip
import random
import struct

import docx
import pytest
import xlwt

from sandbox_images.convert.package import MAX_EXPANDED_BYTES, MAX_PART_BYTES, MAX_PARTS
from tests.convert.documents import archive, parts_of, pdf, saved, scan, sheet_of
from toolbelt.errors import ToolError


def word(text="Hello"):
    document = docx.Document()
    document.add_paragraph(text)
    return saved(document)


def with_field(data, part, offset, value):
    """Changes one of a part's fields in an archive's directory."""
    at = data.rindex(part.encode()) - 46 + offset
    return data[:at] + value + data[at + len(value) :]


def encrypted_office_file():
    """Office wraps such a file in an OLE stream with this name."""
    book = xlwt.Workbook()
    book.add_sheet("Any")

    def entry(name):
        return struct.pack("<64sH", name.encode("utf-16-le"), 2 * len(name) + 2)

    return saved(book).replace(entry("Workbook"), entry("EncryptedPackage"))


FAULTS = {
    "an encrypted file": (encrypted_office_file, "document_locked", "password"),
    "too many parts": (
        lambda: archive(dict.fromkeys(map(str, range(MAX_PARTS + 1)), b"")),
        "too_large",
        "parts",
    ),
    "no bytes": (lambda: b"", "document_empty", "0 bytes"),
    "only spaces": (lambda: b" \n\n", "document_empty", "no text"),
    "a blank document": (lambda: word(""), "document_empty", "no text"),
    "a blank page": (lambda: pdf([]), "document_empty", "no text: 1"),
    "half a document": (lambda: word()[:9000], "document_corrupt", "corrupt"),
    "half a PDF": (lambda: pdf(["Hello"])[:300], "document_corrupt", "corrupt"),
    "half a picture": (lambda: saved(scan("Hello"), "png")[:200], "document_corrupt", "corrupt"),
    "half an old document": (
        lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2000),
        "document_corrupt",
        "corrupt",
    ),
    "a password": (
        lambda: with_field(word(), "word/document.xml", 8, b"\1\0"),
        "document_locked",
        "password",
    ),
    "an archive": (lambda: archive({"a.txt": "Hello"}), "unsupported_format", "ZIP archive"),
    "compressed text": (lambda: gzip.compress(b"Hello"), "unsupported_format", "archive"),
    "noise": (lambda: random.Random(1).randbytes(5000), "unsupported_format", "binary"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_an_error_names_its_cause(refusal, fault):
    make, code, cause = FAULTS[fault]
    error = await refusal(make(), "report.docx")
    assert error.code == code and cause in error.message


@pytest.mark.parametrize(
    ("make", "part", "size"),
    [
        (word, "word/document.xml", MAX_PART_BYTES + 1),
        (lambda: sheet_of([[1]]), "xl/worksheets/sheet1.xml", MAX_EXPANDED_BYTES + 1),
    ],
)
async def test_an_archive_that_expands_too_far_is_refused_unread(refusal, make, part, size):
    error = await refusal(with_field(make(), part, 24, struct.pack("<I", size)))
    assert error.code == "too_large" and "expands" in error.message


async def test_parts_that_together_expand_too_far_are_refused(refusal):
    names = [f"word/extra{number}.xml" for number in range(4)]
    data = archive(parts_of(word()) | dict.fromkeys(names, b"<a/>"))
    for name in names:
        data = with_field(data, name, 24, struct.pack("<I", MAX_PART_BYTES))
    assert "512 MB" in (await refusal(data)).message


async def test_an_archive_that_understates_its_size_is_corrupt(refusal):
    bomb = archive(parts_of(word()) | {"word/document.xml": b" " * 20_000_000})
    assert (
        await refusal(with_field(bomb, "word/document.xml", 24, struct.pack("<I", 100)))
    ).code == "document_corrupt"


async def test_entities_that_multiply_are_refused(refusal):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    bomb = f'<!DOCTYPE w [<!ENTITY e0 "boom">{entities}]><workbook>&e10;</workbook>'
    assert (
        await refusal(archive(parts_of(sheet_of([[1]])) | {"xl/workbook.xml": bomb}))
    ).code == "document_corrupt"


async def test_a_string_repeated_past_the_output_limit_is_refused(refusal):
    error = await refusal(sheet_of([["x" * 32_000] * 10] * 1_320))
    assert error.code == "too_large" and "400 MB" in error.message


@pytest.mark.parametrize("make", [word, lambda: sheet_of([["a", 1]]), lambda: pdf(["Hello"])])
async def test_damage_anywhere_gives_text_or_a_named_cause(convert, make):
    original, chance = make(), random.Random(1)
    for _ in range(25):
        damaged = bytearray(original)
        damaged[chance.randrange(len(damaged))] ^= 0xFF
        try:
            assert (await convert(bytes(damaged), ocr=False)).markdown.strip()
        except ToolError as error:
            assert error.code != "converter_crashed", error.message
