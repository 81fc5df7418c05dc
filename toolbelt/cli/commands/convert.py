from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolbelt.cli.connected import AsJson, connected
from toolbelt.errors import BadRequest

if TYPE_CHECKING:
    from toolbelt.client import AsyncClient
    from toolbelt.client.options import ConvertOptions

app = typer.Typer()


@app.command()
@connected(asynchronous=True)
def convert(
    client: "AsyncClient",
    sources: Annotated[list[Path], typer.Argument(help="Files, or folders to search.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A folder. One file can also go to NAME.md, or to stdout."),
    ] = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, help="Files in progress at once.")] = 8,
    ocr: Annotated[bool, typer.Option(help="Read scanned pages.")] = True,
    language: Annotated[str, typer.Option(help="Of scanned text, as Tesseract's code.")] = "eng",
    encoding: Annotated[str | None, typer.Option(help="Of text files, if the detected one is wrong.")] = None,
    as_json: AsJson = False,
) -> None:
    """Convert documents to Markdown. Run it again to resume, or to convert what has changed."""
    import asyncio

    from toolbelt.cli.batch import Batch
    from toolbelt.cli.converting import convert_batch, convert_one

    options: ConvertOptions = {"ocr": ocr, "language": language, "encoding": encoding}
    one_file = len(sources) == 1 and not sources[0].is_dir()
    if one_file and (out is None or (out.suffix.lower() == ".md" and not out.is_dir())):
        if out and out.exists() and out.samefile(sources[0]):
            raise BadRequest(f"{out} is the source itself. Name another output")
        asyncio.run(convert_one(client, sources[0], out, options, as_json))
    elif out is None:
        raise BadRequest("Name a folder for the Markdown with -o")
    else:
        out.mkdir(parents=True, exist_ok=True)
        raise typer.Exit(
            asyncio.run(convert_batch(client, Batch(sources, out, options), jobs, options, as_json))
        )
