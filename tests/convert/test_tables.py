import csv
import datetime
import io
import re

import openpyxl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sandbox_images.convert import delimited
from sandbox_images.convert.job import Job
from tests.convert.documents import archive, parts_of, saved, sheet_of, workbook

ROWS = [["name", "city", "amount"], ["Müller", "Köln, Altstadt", "12"], ["José", "São Paulo", "7"]]
TABLE = """| name | city | amount |
| --- | --- | --- |
| Müller | Köln, Altstadt | 12 |
| José | São Paulo | 7 |"""
AWKWARD = ["a|b", "two\nlines", "<script>x</script>", "**bold** _it_", "[a](b) `c`", "back\\", "&amp; ~~s~~"]


def as_csv(rows, separator=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()


def rendered_cells(markdown):
    """What a Markdown reader sees in each cell, provided that it is only text and line breaks."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    cells = [
        tokens[at + 1].children for at, token in enumerate(tokens) if token.type in ("th_open", "td_open")
    ]
    assert all(piece.type == "text" or piece.content == "<br>" for cell in cells for piece in cell)
    return ["".join(piece.content if piece.type == "text" else "\n" for piece in cell) for cell in cells]


SAVED_DIFFERENTLY = {
    "commas": as_csv(ROWS).encode(),
    "semicolons": as_csv(ROWS, ";").encode(),
    "pipes": as_csv(ROWS, "|").encode(),
    "windows": as_csv(ROWS, ";", "\r\n").encode("cp1252"),
    "old mac": as_csv(ROWS, ",", "\r").encode(),
    "byte order mark": as_csv(ROWS).encode("utf-8-sig"),
    "excel's unicode text": as_csv(ROWS, "\t", "\r\n").encode("utf-16"),
    "declared separator": ("sep=;\n" + as_csv(ROWS, ";")).encode(),
    "empty rows and columns": as_csv([[], *(["", *row, ""] for row in ROWS), ["", "", ""], []]).encode(),
    "fenced": f"```csv\n{as_csv(ROWS)}```\n".encode(),
}


@pytest.mark.parametrize("name", ["people.csv", "people.pdf", None])
@pytest.mark.parametrize("form", SAVED_DIFFERENTLY)
async def test_a_table_reads_the_same_however_it_was_saved_or_named(convert, form, name):
    assert (await convert(SAVED_DIFFERENTLY[form], name)).markdown == TABLE


@pytest.mark.parametrize("make", [as_csv, sheet_of])
async def test_titles_above_the_header_become_paragraphs(convert, make):
    result = await convert(make([["Sales report"], [], *ROWS]))
    assert result.markdown.endswith(f"Sales report\n\n{TABLE}")


async def test_a_lone_column_name_is_still_the_header(convert):
    assert (await convert(",total\na,1\nb,2\n", "s.csv")).markdown.startswith("|  | total |\n| --- | --- |")


async def test_decimal_commas_do_not_split_cells(convert):
    assert "| 1,5 | 2,25 |" in (await convert("a;b\n1,5;2,25\n3,5;4,75\n", "s.csv")).markdown


async def test_a_row_wider_than_the_header_keeps_its_cells(convert):
    assert rendered_cells((await convert("a,b\n1,2,3\n4,5\n", "s.csv")).markdown)[3:6] == ["1", "2", "3"]


async def test_a_stray_quotation_mark_swallows_no_rows(convert):
    result = await convert('item,size\n"pipe,5\nnail,2\nbolt,3\n', "s.csv")
    assert result.markdown.endswith("| nail | 2 |\n| bolt | 3 |")
    assert "unbalanced" in result.warnings[0]


@pytest.mark.parametrize("make", [as_csv, sheet_of])
async def test_cell_text_stays_text(convert, make):
    rows = [["text", "number"], *([text, "1"] for text in AWKWARD)]
    result = await convert(make(rows), "s.csv")
    assert rendered_cells(result.markdown) == [cell for row in rows for cell in row]


CELLS = st.text('ab1é |*_`~[]()<>!&#;\\",\n', min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(max_examples=300)
@given(st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_any_cells_survive_the_trip_through_markdown(rows, separator):
    markdown = delimited.convert(Job(b""), as_csv(rows, separator), separator)
    assert rendered_cells(markdown) == [cell for row in rows for cell in row]


DISPLAYED = [
    (501.0, "General", "501"),
    (0.1 + 0.2, "General", "0.3"),
    (0.0000004, "General", "0.0000004"),
    (0.155, "0.0%", "15.5%"),
    (1234.5, '"$"#,##0.00', "$1,234.50"),
    (-1234, "#,##0;(#,##0)", "(1,234)"),
    (42, "00000", "00042"),
    (5, '0" a|b *"', "5 a|b *"),
    (9, ";;;", ""),
    (datetime.date(2024, 3, 15), "d/m/yy", "2024-03-15"),
    (datetime.timedelta(hours=26, minutes=30), "[h]:mm:ss", "26:30:00"),
    (True, "General", "TRUE"),
]


async def test_values_read_as_displayed(convert):
    def fill(book, sheet):
        for row, (value, code, _) in enumerate(DISPLAYED):
            sheet.write(row, 0, "x")
            sheet.write(row, 1, value, book.add_format({"num_format": code}))

    assert rendered_cells((await convert(workbook(fill))).markdown)[1::2] == [text for *_, text in DISPLAYED]


async def test_a_sheet_larger_than_a_batch_keeps_every_row_and_format(convert):
    def fill(book, sheet):
        money = book.add_format({"num_format": "#,##0.00"})
        for row in range(25_000):
            sheet.write(row, 0, f"row {row}")
            sheet.write(row, 1, row + 0.5, money)

    lines = (await convert(workbook(fill))).markdown.splitlines()
    assert lines[4:] == [f"| row {row} | {row + 0.5:,.2f} |" for row in range(1, 25_000)]


async def test_everything_in_a_workbook_is_converted_or_named(convert):
    def fill(book, sheet):
        book.set_properties({"title": "Budget"})
        sheet.write_row(0, 0, ["site", "area", "secret"])
        sheet.write_url(1, 0, "https://example.com/a(b)", string="home")
        sheet.write_rich_string(1, 1, "10", book.add_format({"font_script": 1}), "2")
        sheet.write(1, 2, "folded away")
        sheet.set_column(2, 2, options={"hidden": True})
        sheet.write_comment("B2", "check this")
        sheet.insert_textbox("E1", "boxed words")
        sheet.set_footer("&LConfidential&RPage &P")
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$B$2:$B$2"})
        sheet.insert_chart("E9", chart)
        hidden = book.add_worksheet("Salaries")
        hidden.write(0, 0, "not for show")
        hidden.hide()

    result = await convert(workbook(fill))
    assert (result.title, result.format) == ("Budget", "xlsx")
    assert result.markdown.startswith("## Data\n")
    assert "| [home](https://example.com/a%28b%29) | 10² | folded away |" in result.markdown
    assert all(text in result.markdown for text in ("B2: check this", "boxed words", "Confidential"))
    assert "not for show" not in result.markdown
    assert set(result.warnings) == {
        "Hidden sheets were left out: Salaries",
        "Hidden rows or columns are included in sheets: Data",
        "Charts were left out of sheets: Data",
    }


async def test_a_formula_with_no_saved_value_is_shown_as_written(convert):
    book = openpyxl.Workbook()
    book.active.append([1, 2, "=SUM(A1:B1)"])
    result = await convert(saved(book))
    assert "| 1 | 2 | =SUM(A1:B1) |" in result.markdown
    assert "never calculated" in result.warnings[0]


async def test_a_cell_in_the_far_corner_costs_nothing(convert):
    result = await convert(
        workbook(lambda _, sheet: [sheet.write(at, at) for at in ("A1", "B1", "XFD1048576")])
    )
    assert result.markdown.endswith("| A1 | B1 |  |\n| --- | --- | --- |\n|  |  | XFD1048576 |")


REWRITES = {
    "prefixed": lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    "indented": lambda xml: re.sub(rb"><(?!/t>)", b">\n  <", xml),
    "no references": lambda xml: re.sub(rb' r="\w+"', b"", xml),
    "reordered": lambda xml: re.sub(rb'<c (r="\w+") (t="s")', rb"<c \2 \1", xml),
    "single quotes": lambda xml: xml.replace(b'"', b"'"),
}


@pytest.mark.parametrize("form", REWRITES)
async def test_a_workbook_reads_the_same_from_any_writer(convert, form):
    parts = parts_of(sheet_of(ROWS))
    for name in ("xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"):
        parts[name.upper().replace("/", "\\")] = REWRITES[form](parts.pop(name))
    assert (await convert(archive(parts))).markdown == f"## Data\n\n{TABLE}"


async def test_a_sheet_that_ends_early_is_corrupt(refusal):
    parts = parts_of(sheet_of(ROWS))
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].rpartition(b"<v>")[0]
    assert (await refusal(archive(parts))).code == "document_corrupt"


async def test_an_old_workbook_names_its_sheet_and_what_it_hides(convert):
    book = xlwt.Workbook()
    sheet, hidden = book.add_sheet("Totals"), book.add_sheet("Salaries")
    sheet.write(0, 0, 0.25, xlwt.easyxf(num_format_str="0%"))
    sheet.write(1, 0, "folded away")
    sheet.row(1).hidden = hidden.visibility = 1
    result = await convert(saved(book))
    assert result.format == "xls"
    assert result.markdown.startswith("## Totals") and "| 25% |" in result.markdown
    assert {"Hidden sheets were left out: Salaries", "Hidden rows or columns were left out"} <= set(
        result.warnings
    )
