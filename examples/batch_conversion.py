"""Converts a folder's documents, eight at a time: `python batch_conversion.py documents markdown`.

`toolbelt convert` does the same, and also resumes and searches subfolders.
"""

import asyncio
import sys
from pathlib import Path

from toolbelt import AsyncClient
from toolbelt.client import CallFailed


async def main(folder: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    slots = asyncio.Semaphore(8)

    async def convert(belt: AsyncClient, path: Path) -> None:
        try:
            async with slots:
                document = await belt.convert(path)
        except CallFailed as error:
            print(f"{path.name!r} failed: {error.code}")
        else:
            (out / f"{path.name}.md").write_text(document.markdown, encoding="utf-8")
            print(f"{path.name!r} converted", *map(repr, document.warnings))

    async with AsyncClient() as belt:
        await asyncio.gather(*(convert(belt, path) for path in folder.iterdir() if path.is_file()))


asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
