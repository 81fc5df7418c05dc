import asyncio
import os
import random

import pytest

from tests.files.folders import names_in
from toolbelt.blobs import PART_BYTES, Blobs
from toolbelt.errors import SetupError

DATA = random.Random(0).randbytes(2 * PART_BYTES + 5)


async def pieces(then=None):
    for start in range(0, len(DATA), 65_000):
        yield DATA[start : start + 65_000]
    if then:
        await then()


async def whole(stream):
    return b"".join([piece async for piece in stream])


async def test_a_blob_is_stored_read_copied_listed_and_deleted(tmp_path):
    blobs = Blobs(tmp_path)
    assert await blobs.put("a/1", pieces()) == len(DATA)
    await blobs.put("a/empty", b"")
    await blobs.copy("a/1", "b/c/2")
    await blobs.delete("a/1", "never")
    assert await whole(blobs.get("b/c/2")) == DATA
    assert await whole(blobs.get("b/c/2", 3, PART_BYTES)) == DATA[3:PART_BYTES]
    assert await whole(blobs.get("b/c/2", PART_BYTES)) == DATA[PART_BYTES:]
    assert await whole(blobs.get("a/empty")) == b""
    assert [(blob.key, blob.size) async for blob in blobs.list("b")] == [("b/c/2", len(DATA))]
    with pytest.raises(FileNotFoundError):
        await whole(blobs.get("a/1"))


async def test_a_put_that_is_interrupted_leaves_what_was_there(tmp_path):
    blobs = Blobs(tmp_path)
    await blobs.put("key", b"old")

    async def cancel():
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await blobs.put("key", pieces(then=cancel))
    assert await whole(blobs.get("key")) == b"old"
    assert names_in(tmp_path) == ["key"]


async def test_only_old_leftovers_of_a_killed_writer_are_removed(tmp_path):
    for name in ("kept", "old#1", "new#1"):
        (tmp_path / name).touch()
    for name in ("kept", "old#1"):
        os.utime(tmp_path / name, (0, 0))
    await Blobs(tmp_path).remove_abandoned()
    assert names_in(tmp_path) == ["kept", "new#1"]


def test_a_location_that_is_not_s3_is_refused():
    with pytest.raises(SetupError, match="TOOLBELT_BLOB_URL"):
        Blobs("bucket/prefix")
