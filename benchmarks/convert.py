"""Conversion over HTTP, upload included, beside markitdown in process.

    python -m benchmarks.convert [FOLDER] [--peer PYTHON]

FOLDER holds documents and an `expected.json` that gives each one's `must_contain` strings. The peer is
installed in an environment of its own, unless `--peer` names an interpreter that has it.
"""

import argparse
import datetime
import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import docx
import xlsxwriter
from reportlab.pdfgen.canvas import Canvas

from benchmarks import harness
from tests.stack import Stack, User
from toolbelt.sandbox import engine

PEER = "markitdown[pdf,docx,pptx,xlsx,xls]==0.1.10"
PEER_PROGRAM = """
import json, sys, time
from markitdown import MarkItDown, PdfLimits

converter, limits, seconds, texts = MarkItDown(), PdfLimits(max_total_chars=10**8), [], {}
for _ in range(int(sys.argv[1])):
    started = time.perf_counter()
    for path in sys.argv[2:]:
        try:
            texts[path] = converter.convert(path, pdf_limits=limits).markdown
        except Exception:
            texts[path] = ""
    seconds.append(time.perf_counter() - started)
print(json.dumps([min(seconds) * 1000, texts]))
"""
_chance = random.Random(1)
_WORDS = ["".join(_chance.choices("etaoinshrdlucmfw", k=_chance.randint(2, 9))) for _ in range(5000)]


def words(count: int) -> str:
    return " ".join(_chance.choices(_WORDS, k=count))


def write_pdf(path: Path, pages: int) -> None:
    canvas = Canvas(str(path))
    for page in range(pages):
        canvas.setFont("Helvetica-Bold", 16)
        canvas.drawString(72, 780, f"Chapter {page}")
        canvas.setFont("Helvetica", 10)
        for line in range(45):
            canvas.drawString(72, 750 - line * 14, words(13))
        canvas.showPage()
    canvas.save()


def write_docx(path: Path, pages: int) -> None:
    document = docx.Document()
    for page in range(pages):
        document.add_heading(f"Chapter {page}")
        for _ in range(5):
            paragraph = document.add_paragraph(words(35))
            paragraph.add_run(f" {words(3)} ").bold = True
            paragraph.add_run(words(35))
        for _ in range(3):
            document.add_paragraph(words(8), "List Bullet")
        for row in document.add_table(4, 4).rows:
            for cell in row.cells:
                cell.text = words(2)
    document.save(str(path))


def write_xlsx(path: Path, rows: int) -> None:
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet, money = book.add_worksheet("Orders"), book.add_format({"num_format": "#,##0.00"})
        sheet.write_row(0, 0, ["id", "code", "customer", "region", "date", "count", "share", "amount"])
        for row in range(1, rows + 1):
            day = datetime.date(2024, 1, 1) + datetime.timedelta(_chance.randrange(700))
            cells = [row, f"ID-{row}", words(2), words(1), day, _chance.randrange(999), _chance.random()]
            sheet.write_row(row, 0, cells)
            sheet.write(row, len(cells), _chance.random() * 10_000, money)


LARGE: list[tuple[str, Callable[[Path, int], None], int, str]] = [
    ("pdf", write_pdf, 300, "pages"),
    ("docx", write_docx, 300, "pages"),
    ("xlsx", write_xlsx, 100_000, "rows"),
]


def install_peer(folder: Path) -> str:
    python = str(folder / "bin" / "python")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
    return python


def run_peer(python: str, paths: list[Path], rounds: int) -> tuple[float, dict[str, str]]:
    """Its best time in milliseconds, without its start, and its texts."""
    command = [python, "-c", PEER_PROGRAM, str(rounds), *map(str, paths)]
    milliseconds, texts = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return milliseconds, texts


class Client:
    def __init__(self, user: User) -> None:
        self._user, self._caller = user, harness.Caller(user)

    def upload(self, path: Path) -> str:
        head = f'--cut-here\r\nContent-Disposition: form-data; name="file"; filename="{path.name}"\r\n\r\n'
        body = head.encode() + path.read_bytes() + b"\r\n--cut-here--\r\n"
        kind = {"content-type": "multipart/form-data; boundary=cut-here"}
        return str(self._caller.post("/api/v1/uploads", body, **kind)["uploadId"])

    def call(self, upload_id: str) -> Any:
        """With no offset, this always converts."""
        return self._caller.call("document_to_markdown", {"uploadId": upload_id})

    def convert(self, path: Path) -> Any:
        return self.call(self.upload(path))

    def markdown(self, path: Path) -> str:
        result = self.convert(path)
        if result["truncated"]:
            return str(self._user.get(f"/api/v1/artifacts/{result['artifactId']}").text)
        return str(result["markdown"])


def peak_mb(stack: Stack) -> int:
    """The most memory that any of the service's parsers has held."""
    installation = stack.installation()
    installation.database.close()
    ours = engine.connect().containers.list(filters={"label": f"toolbelt.installation={installation.id}"})
    statuses = b"".join(each.exec_run(["sh", "-c", "cat /proc/[0-9]*/status"]).output for each in ours)
    return max(map(int, re.findall(rb"VmHWM:\s*(\d+)", statuses))) // 1024


def large_documents(stack: Stack, user: User, peer: str, scratch: Path) -> None:
    harness.report("", "Toolbelt", "markitdown", "ratio (target 20)", "tenth of the size", "peak so far")
    for suffix, write, size, unit in LARGE:
        tenth, whole = scratch / f"tenth.{suffix}", scratch / f"whole.{suffix}"
        write(tenth, size // 10)
        write(whole, size)
        client = Client(user)
        small, large = (harness.measure(partial(client.convert, path), 5, 1, 0.2) for path in (tenth, whole))
        theirs, texts = run_peer(peer, [whole], rounds=2 if suffix == "docx" else 1)
        assert texts[str(whole)], f"markitdown failed on the {suffix}"
        harness.report(
            f"{suffix}, {size:,} {unit}",
            f"{large.median:.0f} ms",
            f"{theirs:.0f} ms",
            f"{theirs / large.median:.1f}x",
            f"{large.median / small.median:.1f}x faster",
            f"{peak_mb(stack)} MB",
        )


def public_documents(client: Client, peer: str, folder: Path) -> None:
    expected = json.loads((folder / "expected.json").read_text())
    paths = [folder / name for name in expected]

    def missing(texts: dict[str, str]) -> list[str]:
        found = {path.name: " ".join(texts[str(path)].split()) for path in paths}
        wanted = [
            (name, " ".join(text.split())) for name in expected for text in expected[name]["must_contain"]
        ]
        return [f"{name}: {text}" for name, text in wanted if text not in found[name]]

    lost = missing({str(path): client.markdown(path) for path in paths})
    ours = harness.measure(lambda: [client.convert(path) for path in paths], 5, 1).median
    uploads = [client.upload(path) for path in paths]
    calls = harness.measure(lambda: [client.call(upload) for upload in uploads], 5, 1).median
    theirs, texts = run_peer(peer, paths, rounds=2)
    total = sum(len(entry["must_contain"]) for entry in expected.values())
    harness.report("", "Toolbelt", "markitdown", "ratio (target 5)")
    for name, time_ms in ((f"{len(paths)} documents", ours), ("the same, already uploaded", calls)):
        harness.report(name, f"{time_ms:.0f} ms", f"{theirs:.0f} ms", f"{theirs / time_ms:.1f}x")
    harness.report(f"strings found, of {total}", total - len(lost), total - len(missing(texts)))
    for entry in lost:
        print("  not found:", entry)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peer", metavar="PYTHON")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, harness.service() as stack:
        peer = options.peer or install_peer(Path(scratch) / "peer")
        user = stack.user()
        if options.folder:
            public_documents(Client(user), peer, options.folder)
        large_documents(stack, user, peer, Path(scratch))


if __name__ == "__main__":
    main()
