import io

import docx
import pptx
from odf import dc, draw, office, opendocument, style, table, text

from tests.convert.documents import archive, saved, scan


async def test_a_word_document_keeps_its_structure_and_its_asides(convert):
    document = docx.Document()
    document.core_properties.title = "Quarterly report"
    document.add_heading("Revenue")
    paragraph = document.add_paragraph("Area 10")
    paragraph.add_run("2").font.superscript = True
    document.add_comment(paragraph.runs, "Is this right?", author="Ann")
    document.add_paragraph("first point", "List Bullet")
    for cell, words in zip(document.add_table(1, 2).rows[0].cells, ("a|b", "c"), strict=True):
        cell.text = words
    document.sections[0].header.paragraphs[0].text = "Draft only"
    document.sections[0].footer.paragraphs[0].text = "Page 1"
    result = await convert(saved(document), "report.xlsx")
    assert (result.title, result.format, result.warnings) == ("Quarterly report", "docx", [])
    assert result.markdown.startswith("# Revenue\n\nArea 10²\n\n- first point")
    assert "| a\\|b | c |" in result.markdown
    assert result.markdown.endswith(
        "## Comments\n\n- Ann: Is this right?\n\n## Headers and footers\n\n- Draft only"
    )


async def test_pictures_are_counted_and_are_read_when_they_are_all_there_is(convert):
    document = docx.Document()
    document.add_picture(io.BytesIO(saved(scan("Invoice number 4711"), "png")))
    assert "Invoice number 4711" in (await convert(saved(document))).markdown
    document.add_paragraph("Words of its own. " * 20)
    assert (await convert(saved(document))).warnings == [
        "Pictures left out, except for any alternative text: 1"
    ]


async def test_a_presentation_keeps_its_notes_and_hidden_slides(convert):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(2))
    first.shapes.title.text, second.shapes.title.text = "Plan", "Backup"
    paragraph = first.placeholders[1].text_frame.paragraphs[0]
    paragraph.text = "Grow 10"
    raised = paragraph.add_run()
    raised.text = "3"
    raised.font._element.set("baseline", "30000")
    first.notes_slide.notes_text_frame.text = "Speak slowly"
    second.element.set("show", "0")
    second.shapes.add_ole_object(io.BytesIO(b"data"), "Thing", 0, 0)
    result = await convert(saved(deck))
    assert (result.title, result.format) == ("Plan", "pptx")
    assert all(words in result.markdown for words in ("## Plan", "- Grow 10³", "Speak slowly", "## Backup"))
    assert result.warnings[:2] == [
        "Hidden slides are included: 2",
        "Embedded files were left out: oleObject1.bin",
    ]


async def test_an_open_document_text_keeps_its_title_comments_and_header(convert):
    document = opendocument.OpenDocumentText()
    document.meta.addElement(dc.Title(text="Minutes"))
    raised = style.Style(name="up", family="text")
    raised.addElement(style.TextProperties(textposition="super 58%"))
    document.automaticstyles.addElement(raised)
    page, header = style.MasterPage(name="Standard", pagelayoutname="page"), style.Header()
    header.addElement(text.P(text="Board only"))
    page.addElement(header)
    document.masterstyles.addElement(page)
    paragraph, comment = text.P(text="Area 10"), office.Annotation()
    comment.addElement(text.P(text="Measure again"))
    paragraph.addElement(text.Span(stylename=raised, text="2"))
    paragraph.addElement(comment)
    document.text.addElement(text.H(outlinelevel=1, text="Site"))
    document.text.addElement(paragraph)
    result = await convert(saved(document))
    assert (result.title, result.format) == ("Minutes", "odt")
    assert result.markdown == (
        "# Site\n\nArea 10²\n\n## Comments\n\n- Measure again\n\n## Headers and footers\n\n- Board only"
    )


async def test_an_open_document_spreadsheet_names_its_lone_sheet(convert):
    document = opendocument.OpenDocumentSpreadsheet()
    sheet, row, cell = table.Table(name="R&D"), table.TableRow(), table.TableCell(valuetype="string")
    for parent, child in (
        (document.spreadsheet, sheet),
        (sheet, row),
        (row, cell),
        (cell, text.P(text="Lab")),
    ):
        parent.addElement(child)
    result = await convert(saved(document))
    assert result.format == "ods"
    assert result.markdown.startswith("## R&D\n") and "| Lab |" in result.markdown


async def test_an_open_document_presentation_is_read(convert):
    document = opendocument.OpenDocumentPresentation()
    page, frame, box = draw.Page(masterpagename="Default"), draw.Frame(), draw.TextBox()
    for parent, child in (
        (document.presentation, page),
        (page, frame),
        (frame, box),
        (box, text.P(text="Hello")),
    ):
        parent.addElement(child)
    result = await convert(saved(document))
    assert (result.format, result.markdown) == ("odp", "Hello")


async def test_rich_text_names_what_it_leaves_out(convert):
    result = await convert(rb"{\rtf1\ansi{\info{\title Caf\'e9}}{\header Secret\par}{\b Bold} words\par}")
    assert (result.format, result.title, result.markdown.strip()) == ("rtf", "Café", "**Bold** words")
    assert result.warnings == ["Headers and footers were left out"]


BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
    '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
    "book.opf": '<package xmlns="http://www.idpf.org/2007/opf"><metadata>'
    '<title xmlns="http://purl.org/dc/elements/1.1/">Tides</title></metadata>'
    '<manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
    '<spine><itemref idref="a"/></spine></package>',
    "a.xhtml": '<html xmlns="http://www.w3.org/1999/xhtml"><body><h2>Ebb</h2><p>Low water.</p></body></html>',
}


async def test_a_book_is_read_unless_it_is_protected(convert, refusal):
    result = await convert(archive(BOOK))
    assert (result.format, result.title) == ("epub", "Tides")
    assert "## Ebb\n\nLow water." in result.markdown
    protected = BOOK | {
        "META-INF/encryption.xml": '<encryption><CipherReference URI="a.xhtml"/></encryption>'
    }
    assert (await refusal(archive(protected))).code == "document_locked"
