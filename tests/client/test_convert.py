import asyncio
import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.convert.documents import pdf, slow_pdf
from toolbelt import AsyncClient
from toolbelt.cli.batch import Batch


def assert_nothing_is_left(user, client):
    executions = [
        client.get_execution(each.id) for each in client.list_executions(tool="document_to_markdown")
    ]
    assert executions
    for execution in executions:
        assert user.get(f"/api/v1/uploads/{execution.args['uploadId']}").status_code == 404
        if artifact_id := (execution.result or {}).get("artifactId"):
            assert user.get(f"/api/v1/artifacts/{artifact_id}").status_code == 404


def test_a_folder_is_converted_whole_and_resumed(cli, regular, client, convert_image, tmp_path):
    (folder := tmp_path / "in/sub").mkdir(parents=True)
    (folder / "a.pdf").write_bytes(pdf(["From the PDF"]))
    (folder / "a.html").write_text("<h1>From the page</h1>")
    (folder / "long.txt").write_text(long := "".join(f"Line {n} é\n" for n in range(20_000)))
    (folder / "bad\x1b.docx").touch()
    _, err = cli.run("convert", "in", "-o", "in/out", code=1)
    assert "bad<U+001B>.docx" in err and "3 converted, 0 unchanged, 1 failed" in err
    out = tmp_path / "in/out/sub"
    assert "From the PDF" in (out / "a.pdf.md").read_text()
    assert "# From the page" in (out / "a.html.md").read_text()
    assert (out / "long.md").read_text().split() == long.split()

    (folder / "bad\x1b.docx").unlink()
    (folder / "a.html").write_text("<h1>Changed</h1>")
    summary = json.loads(cli.run("convert", "in", "-o", "in/out", "--json")[0])
    assert ([each["source"] for each in summary["converted"]], summary["unchanged"]) == (["in/sub/a.html"], 2)
    assert cli.run("convert", "in/sub/a.html")[0] == (out / "a.html.md").read_text()
    assert_nothing_is_left(regular, client)


async def test_a_cancelled_conversion_stops_and_leaves_nothing(service, regular, client, convert_image):
    async with AsyncClient(service.url, regular.key, user_id=regular.user_id, label="slow") as belt:
        converting = asyncio.create_task(belt.convert(slow_pdf(20)))
        while not await belt.list_executions(label="slow", status="running"):
            await asyncio.sleep(0.02)
        converting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await converting
    assert client.wait(client.list_executions(label="slow")[0].id).status == "cancelled"
    assert_nothing_is_left(regular, client)


NAMES = st.sets(
    st.sampled_from(["a", "a.pdf", "A.PDF", "a.docx", "a.md", "a.pdf.md", "a.pdf.txt", "b.md/a", "b.c"])
)


@settings(max_examples=60)
@given(first=NAMES, later=NAMES, in_place=st.booleans())
def test_no_output_replaces_a_source_or_another_output(first, later, in_place):
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary, "in")).mkdir()
        out, sources = folder if in_place else Path(temporary, "out"), set()
        for names in (first, later):
            for path in (folder / name for name in names if not os.path.lexists(folder / name)):
                if not path.parent.is_file():
                    path.parent.mkdir(exist_ok=True)
                    path.write_text(str(path))
                    sources.add(path)
            batch = Batch([folder], out, {})
            for job in batch.jobs:
                if not job.target.parent.is_file():
                    job.target.parent.mkdir(parents=True, exist_ok=True)
                    with job.target.open("x") as file:
                        file.write("converted")
                    batch.record(job)
            assert len(batch.jobs) + batch.unchanged == len(sources)
        assert all(path.read_text() == str(path) for path in sources)
