"""Documents made on the spot, by libraries other than the ones that read them."""

import io
import zipfile

import xlsxwriter
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas


def saved(document, *arguments, **options):
    buffer = io.BytesIO()
    document.save(buffer, *arguments, **options)
    return buffer.getvalue()


def archive(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in parts.items():
            zipped.writestr(name, content)
    return buffer.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def workbook(fill):
    """`fill` gets the workbook and its first sheet."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "strings_to_formulas": False}) as book:
        fill(book, book.add_worksheet("Data"))
    return buffer.getvalue()


def sheet_of(rows):
    return workbook(lambda _, sheet: [sheet.write_row(number, 0, row) for number, row in enumerate(rows)])


def scan(text, lines=1):
    picture = Image.new("L", (1240, 200 + 70 * lines), "white")
    for line in range(lines):
        ImageDraw.Draw(picture).text((80, 80 + 70 * line), text, font=ImageFont.load_default(40))
    return picture


def pdf(*pages, **options):
    """A page is lines of text, a picture that fills it, or a function that draws on it."""
    buffer = io.BytesIO()
    canvas = Canvas(buffer, **options)
    for page in pages:
        if callable(page):
            page(canvas)
        elif isinstance(page, Image.Image):
            canvas.setPageSize((page.width / 3, page.height / 3))
            canvas.drawImage(ImageReader(page), 0, 0, page.width / 3, page.height / 3)
        else:
            for number, line in enumerate(page):
                canvas.drawString(72, 760 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def slow_pdf(pages=200):
    """Takes a good part of a second a page to read."""
    return pdf(*[scan("Minutes of the annual meeting of the board", 8)] * pages)
