"""Reading pictures of text with Tesseract."""

import re
import signal
import subprocess
from functools import cache

from .job import Job, Refusal, corrupt

_PICTURE = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<tiff>II\*\0|MM\0\*)|(?P<gif>GIF8[79]a)"
    rb"|(?P<webp>RIFF....WEBP)|(?P<bmp>BM....\0\0\0\0)",
    re.DOTALL,
)


def picture_format(data: bytes) -> str | None:
    match = _PICTURE.match(data)
    return match.lastgroup if match else None


def convert(job: Job) -> str:
    if not job.ocr:
        raise Refusal("document_empty", "The file is a picture, and OCR is off. Leave out 'ocr' to read it")
    text = read(job, job.data)
    if not text:
        job.warn("OCR found no text in the picture")
    return text


def read(job: Job, picture: bytes, dots_per_inch: int | None = None) -> str:
    if missing := set(job.language.split("+")) - set(_languages()):
        message = f"No OCR language {min(missing)!r} is installed. Use one of: {', '.join(_languages())}"
        raise Refusal("invalid_arguments", message)
    resolution = ["--dpi", str(dots_per_inch)] if dots_per_inch else []
    # Mode 1 also finds which way up the page is. By default it needs a long text to dare to turn it.
    turning = ["--psm", "1", "-c", "min_orientation_margin=2"]
    command = ["tesseract", "stdin", "stdout", "-l", job.language, *turning, *resolution]
    process = subprocess.run(command, input=picture, capture_output=True, check=False)
    if process.returncode == -signal.SIGKILL:
        raise MemoryError
    if process.returncode:
        raise corrupt(
            "OCR could not read the picture: " + process.stderr.decode(errors="replace")[:200].strip()
        )
    return process.stdout.decode(errors="replace").replace("\f", "\n").strip()


@cache
def _languages() -> list[str]:
    listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=True)
    return [name for name in listing.stdout.splitlines()[1:] if name != "osd"]
