import re

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from tests.convert.documents import pdf, saved, scan

PROSE = ["The committee met on Tuesday and reviewed the accounts for the year in detail."] * 5


async def test_headings_links_comments_and_form_values_survive(convert):
    def page(canvas):
        canvas.setTitle("Annual report")
        canvas.setFont("Helvetica-Bold", 22)
        canvas.drawString(72, 780, "Accounts")
        canvas.setFont("Helvetica", 11)
        for number, line in enumerate([*PROSE, "our website"]):
            canvas.drawString(72, 740 - 14 * number, line)
        canvas.linkURL("https://example.com/", (70, 668, 140, 680))
        canvas.textAnnotation("Check the total", (72, 500, 92, 520))
        canvas.acroForm.textfield(name="signer", value="Ann Lee", x=72, y=400)

    result = await convert(pdf(page), "report.docx")
    assert (result.format, result.title, result.warnings) == ("pdf", "Annual report", [])
    assert result.markdown.startswith("# Accounts\n")
    assert all(
        text in result.markdown
        for text in ("[our website](https://example.com/)", "Check the total", "Ann Lee")
    )


async def test_what_layout_analysis_loses_is_put_back(convert):
    result = await convert(pdf([*PROSE, "Trains run Paris - Lyon daily, says <b>.", "", "", "", "42"]))
    assert "Paris - Lyon daily, says \\<b>" in result.markdown
    assert "42" in result.markdown.split()


async def test_scanned_pages_are_read_in_their_place_and_blank_ones_named(convert):
    def stamped_scan(canvas):
        canvas.drawImage(ImageReader(scan("Invoice number 4711", 20)), 0, 40, 595, 800)
        canvas.drawString(72, 20, "Received 0001")

    result = await convert(pdf(["Cover letter"], stamped_scan, [], ["Last words"]))
    places = [result.markdown.index(text) for text in ("Cover letter", "number 4711", "0001", "Last words")]
    assert places == sorted(places)
    assert result.warnings == ["Pages read by OCR, which can mistake characters: 2", "Pages with no text: 3"]


async def test_with_ocr_off_scanned_pages_are_named(convert, refusal):
    page = scan("Invoice number 4711")
    result = await convert(pdf(PROSE, page), ocr=False)
    assert result.warnings == ["Pages that need OCR, which is off, were not read: 2"]
    for only_a_scan in (pdf(page), saved(page, "png")):
        assert "OCR" in (await refusal(only_a_scan, ocr=False)).message


@pytest.mark.parametrize("format", ["png", "jpeg", "gif", "bmp", "webp"])
async def test_a_picture_is_read(convert, format):
    result = await convert(saved(scan("Invoice number 4711"), format))
    assert (result.format, result.markdown) == (format, "Invoice number 4711")


async def test_every_page_of_a_tiff_is_read(convert):
    fax = saved(scan("First sheet"), "tiff", save_all=True, append_images=[scan("Second sheet")])
    assert (await convert(fax)).markdown.split() == ["First", "sheet", "Second", "sheet"]


@pytest.mark.parametrize("degrees", [90, 180])
async def test_a_page_scanned_the_wrong_way_up_is_read(convert, degrees):
    page = scan("Minutes of the annual meeting of the board", 3).rotate(degrees, expand=True)
    assert "annual meeting" in (await convert(pdf(page))).markdown


async def test_a_page_whose_font_maps_to_no_letters_is_read_by_ocr(convert):
    def page(canvas):
        pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))
        canvas.setFont("Vera", 14)
        canvas.drawString(72, 700, "Minutes of the annual meeting")

    mapped = pdf(page, pageCompression=0)
    unmapped = re.sub(rb"(<[0-9A-F]{2}> <)00", rb"\1E0", mapped)
    result = await convert(unmapped)
    assert result.markdown == "Minutes of the annual meeting" and "OCR" in result.warnings[0]


async def test_the_language_is_an_argument(convert, refusal):
    picture = saved(scan("Guten Morgen"), "png")
    assert (await convert(picture, language="deu+eng")).markdown == "Guten Morgen"
    assert "deu, eng" in (await refusal(picture, language="german")).message


async def test_a_password_is_named_unless_it_only_restricts_printing(convert, refusal):
    assert (await refusal(pdf(PROSE, encrypt="secret"))).code == "document_locked"
    restricted = pdf(PROSE, encrypt=StandardEncryption("", ownerPassword="secret", canPrint=0, strength=128))
    assert "reviewed the accounts" in (await convert(restricted)).markdown
