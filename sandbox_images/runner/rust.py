"""Compiles a Rust program, unless the same one has been compiled in this sandbox."""

import contextlib
import os
import re
import shutil
from _blake2 import blake2b

from . import processes
from .jobs import Job, encode

CACHE = f"{processes.SCRATCH}/rust"
CACHE_BYTES = 64 << 20
DEPENDENCY_FLAGS = f"{processes.PACKAGES}/rust/flags"
"""Written by the installer: one argument a line."""
QUICKER = ("-Cprefer-dynamic", "-Clink-arg=-fuse-ld=mold", "-Ccodegen-units=1", "-Cembed-bitcode=no")
FLAGS = ("--edition=2021", "--crate-name=main", "-Awarnings", *QUICKER)
READS_OTHER_FILES = re.compile(r"\binclude(_str|_bytes)?\s*!|\bmod\s+[\w#]+\s*;")


def run(job: Job, code: str, stdin: str) -> None:
    flags, version = _dependencies()
    nonce = job.tag if READS_OTHER_FILES.search(code) else ""
    binary = f"{CACHE}/{blake2b(encode(f'{version} {nonce} {code}'), digest_size=16).hexdigest()}"
    try:
        os.utime(binary)
    except OSError:
        if not _compile(job, code, flags, binary):
            return
    job.ending.pop("exit_code", None)
    job.run([binary], stdin)


def _dependencies() -> tuple[list[str], int]:
    try:
        with open(DEPENDENCY_FLAGS) as file:
            return [f"@{DEPENDENCY_FLAGS}"], os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return [], 0


def _compile(job: Job, code: str, flags: list[str], binary: str) -> bool:
    """The source comes from stdin, so that `mod` and `include!` look in /workspace."""
    _trim_cache()
    folder = f"{CACHE}-{job.tag}"
    os.makedirs(folder)
    try:
        if job.run(["rustc", *FLAGS, *flags, "-o", f"{folder}/main", "-"], code):
            return False
        os.replace(f"{folder}/main", binary)
        return True
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _trim_cache() -> None:
    os.makedirs(CACHE, exist_ok=True)
    total_bytes = 0
    with contextlib.suppress(FileNotFoundError):
        for entry in sorted(os.scandir(CACHE), key=lambda entry: -entry.stat().st_mtime):
            total_bytes += entry.stat().st_size
            if total_bytes > CACHE_BYTES:
                os.unlink(entry.path)
