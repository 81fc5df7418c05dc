"""PDF. pdf-inspector finds the structure, PDFium checks its text, and Tesseract reads scans."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

import pdf_inspector
import pypdfium2
import pypdfium2.raw as pdfium

from . import markup, ocr, pdf_repair
from .job import Job, corrupt, locked

_SCAN_DOTS_PER_INCH = 300
_MAX_SCAN_SIDE_PIXELS = 5_000
_STAMP_CHARACTERS = 200
"""A page with less text than this, over a large picture, is a scan with a stamp or a footer."""
_LARGE_PICTURE_SHARE = 0.4
_UNMAPPED = re.compile(r"[\0-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
"""What a font with no table of its characters gives."""
_GARBLED_SHARE = 0.1

Remarks = defaultdict[str, list[int]]
"""The pages that each warning is about."""


def convert(job: Job) -> str:
    try:
        document = pypdfium2.PdfDocument(job.data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise locked() from None
        raise corrupt("it starts as a PDF, but its pages cannot be found") from None
    with closing(document):
        job.title = document.get_metadata_value("Title")
        count = len(document)
        job.progress(0, count, "pages")
        structured = _structured_pages(job, count)
        remarks: Remarks = defaultdict(list)
        pages = []
        for number in range(1, count + 1):
            try:
                with closing(document[number - 1]) as page:
                    pages.append(_page(job, page, number, structured.get(number), remarks))
            except pypdfium2.PdfiumError:
                remarks["Pages that are damaged were left out"].append(number)
            job.progress(number, count, "pages")
        for remark, numbers in remarks.items():
            job.warn_of(remark, numbers)
        attachments = (document.get_attachment(index) for index in range(document.count_attachments()))
        job.warn_of("Attachments were left out", (attachment.get_name() for attachment in attachments))
    return markup.blocks(*pages)


def _structured_pages(job: Job, count: int) -> dict[int, pdf_inspector.PageMarkdown]:
    """All in one call, because each call measures the fonts of the whole document."""
    try:
        pages = pdf_inspector.extract_pages_markdown_bytes(job.data).pages
    except ValueError:
        pages = []
    if len(pages) != count:
        job.warn("The layout could not be analysed, so headings and tables appear as plain text")
        return {}
    return {page.page + 1: page for page in pages}


def _page(
    job: Job,
    page: pypdfium2.PdfPage,
    number: int,
    structured: pdf_inspector.PageMarkdown | None,
    remarks: Remarks,
) -> str:
    text_page = page.get_textpage()
    # PDFium marks a hyphen at the end of a line with one of these, and joins the lines.
    plain = text_page.get_text_range().replace("\r\n", "\n").replace("\ufffe", "-\n").replace("\x02", "-\n")
    markdown = structured.markdown if structured else ""
    text = pdf_repair.reconcile(markdown, plain, number) if markdown.strip() else markup.escape(plain).strip()
    kinds, picture_share = _survey(page)
    doubt = structured.ocr_reason if structured else None
    garbled, drawn = len(_UNMAPPED.findall(plain)) > _GARBLED_SHARE * len(plain), doubt == "vector_text"
    scanned = len(plain.strip()) < _STAMP_CHARACTERS and (drawn or picture_share > _LARGE_PICTURE_SHARE)
    if kinds and (scanned or garbled or not text):
        if not job.ocr:
            remarks["Pages that need OCR, which is off, were not read"].append(number)
        elif seen := _read_scan(job, page):
            remarks["Pages read by OCR, which can mistake characters"].append(number)
            text = pdf_repair.reconcile(seen, "" if garbled else plain, number)
        else:
            remarks["Pages with no text that OCR could find"].append(number)
    elif not text:
        remarks["Pages with no text"].append(number)
    elif drawn or pdfium.FPDF_PAGEOBJ_IMAGE in kinds:
        remarks["Pictures were left out of pages"].append(number)
    if doubt == "suspected_garbled_text" and not garbled:
        remarks["Fonts are unusual, so some text may be garbled, on pages"].append(number)
    return _annotated(text, page, text_page, number, remarks)


def _survey(page: pypdfium2.PdfPage) -> tuple[set[int], float]:
    """The kinds of object on the page, and the share of it that pictures cover."""
    raw = page.raw
    objects = (pdfium.FPDFPage_GetObject(raw, index) for index in range(pdfium.FPDFPage_CountObjects(raw)))
    kinds = set(map(pdfium.FPDFPageObj_GetType, objects))
    area = 0.0
    if kinds & {pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM}:
        for picture in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
            kinds.add(pdfium.FPDF_PAGEOBJ_IMAGE)
            left, bottom, right, top = picture.get_bounds()
            area += (right - left) * (top - bottom)
    return kinds, area / max(page.get_width() * page.get_height(), 1)


def _read_scan(job: Job, page: pypdfium2.PdfPage) -> str:
    scale = min(_SCAN_DOTS_PER_INCH / 72, _MAX_SCAN_SIDE_PIXELS / max(page.get_size()))
    with closing(page.render(scale=scale, grayscale=True)) as bitmap:
        picture = b"P5 %d %d 255\n" % (bitmap.stride, bitmap.height) + bytes(bitmap.buffer)
    return markup.escape(ocr.read(job, picture, _SCAN_DOTS_PER_INCH))


def _annotated(
    text: str, page: pypdfium2.PdfPage, text_page: pypdfium2.PdfTextPage, number: int, remarks: Remarks
) -> str:
    comments, links = [], []
    for annotation in _annotations(page):
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_LINK:
            if url := _url(page, annotation):
                box = pdfium.FS_RECTF()
                pdfium.FPDFAnnot_GetRect(annotation, box)
                links.append((text_page.get_text_bounded(box.left, box.bottom, box.right, box.top), url))
        elif kind == pdfium.FPDF_ANNOT_FILEATTACHMENT:
            remarks["Attachments were left out of pages"].append(number)
        elif kind not in (pdfium.FPDF_ANNOT_POPUP, pdfium.FPDF_ANNOT_WIDGET):
            comments.append(_string(annotation, b"Contents"))
        elif (value := _string(annotation, b"V")) not in text and value != "Off":
            comments.append(f"{_string(annotation, b'T')}: {value}")
    return markup.blocks(
        pdf_repair.with_links(text, links), markup.section(f"Annotations on page {number}", comments, 4)
    )


def _annotations(page: pypdfium2.PdfPage) -> Iterator[object]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        yield annotation
        pdfium.FPDFPage_CloseAnnot(annotation)


def _string(annotation: object, key: bytes) -> str:
    size = pdfium.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    pdfium.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")


def _url(page: pypdfium2.PdfPage, annotation: object) -> str:
    action = pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation))
    size = pdfium.FPDFAction_GetURIPath(page.pdf, action, None, 0)
    buffer = ctypes.create_string_buffer(size)
    pdfium.FPDFAction_GetURIPath(page.pdf, action, buffer, size)
    return buffer.value.decode(errors="replace")
