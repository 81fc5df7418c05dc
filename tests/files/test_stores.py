"""Stored files and memory, on both databases."""

import asyncio
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from toolbelt.blobs import blobs
from toolbelt.errors import Forbidden, NotFound, OverCap, TooLarge
from toolbelt.files.service import memory, stored_files
from toolbelt.identity import Owner
from toolbelt.store import memory as memory_store
from toolbelt.store.stored_files import used_bytes
from toolbelt.stored_files import Kind
from toolbelt.tools.native.memory import MAX_KEY_CHARACTERS, MAX_VALUE_BYTES, Entry
from toolbelt_workers.chores import stored_files as chore

ADA = Owner("org", "ada")
MB = 1 << 20


async def blob_count(installation):
    return len([blob async for blob in installation.part(blobs).list()])


async def test_an_organisation_cannot_pass_its_cap_even_with_many_uploads_at_once(installation):
    files = installation.part(stored_files)
    files.settings.max_stored_mb, files.settings.max_upload_mb = 3, 1
    with pytest.raises(TooLarge, match="TOOLBELT_MAX_UPLOAD_MB"):
        await files.put(ADA, Kind.UPLOAD, "a", bytes(MB + 1))
    puts = (files.put(Owner("org", str(n)), Kind.UPLOAD, "a", bytes(MB)) for n in range(6))
    assert sum(isinstance(put, OverCap) for put in await asyncio.gather(*puts, return_exceptions=True)) == 3
    with pytest.raises(OverCap, match="TOOLBELT_MAX_STORED_MB"):
        await files.put(ADA, Kind.ARTIFACT, "a", b"1")
    assert await blob_count(installation) == 3
    for _ in range(4):
        upload = await files.put(other := Owner("other", "ada"), Kind.UPLOAD, "a", bytes(MB))
        await files.delete(other, Kind.UPLOAD, upload.id)


async def test_links_and_then_files_expire(installation, monkeypatch):
    files, now = installation.part(stored_files), time.time()
    kept = await files.put(ADA, Kind.ARTIFACT, "a\0.csv", b"abc", key="k\0")
    await files.put(ADA, Kind.ARTIFACT, "b", b"", temporary=True)
    signed = dict(parse_qsl(urlsplit(kept.url).query))
    assert kept.expires_at.timestamp() == pytest.approx(now + 30 * 86_400, abs=60)
    assert await files.owner_by_signature(kept.id, **signed) == ADA
    assert await files.find(Owner("org", "bob"), Kind.ARTIFACT, "k\0") is None

    monkeypatch.setattr(time, "time", lambda: now + 2 * 86_400)
    await chore.run(installation)
    assert await blob_count(installation) == 1
    assert (await files.find(ADA, Kind.ARTIFACT, "k\0")).content_type == "text/csv"
    with pytest.raises(Forbidden, match="expired"):
        await files.owner_by_signature(kept.id, **signed)

    monkeypatch.setattr(time, "time", lambda: now + 31 * 86_400)
    with pytest.raises(NotFound):
        await files.describe(ADA, Kind.ARTIFACT, kept.id)
    await asyncio.gather(chore.run(installation), chore.run(installation))
    assert await blob_count(installation) == await installation.database.peek(used_bytes, "org") == 0


async def test_a_blob_that_lost_its_end_is_an_error_rather_than_a_shorter_file(installation):
    files = installation.part(stored_files)
    upload = await files.put(ADA, Kind.UPLOAD, "a", b"abcdef")
    await installation.part(blobs).put(f"uploads/{upload.id}", b"abc")
    with pytest.raises(NotFound):
        [piece async for piece in files.read(ADA, Kind.UPLOAD, upload.id)]


async def test_memory_holds_any_json_under_any_key_up_to_its_caps(installation, monkeypatch):
    store, key = installation.part(memory), "\0" + "".join(chr(0x20000 + 77 * n) for n in range(511))
    monkeypatch.setattr(memory_store, "MAX_KEYS", 2)
    for value in (1, {"a": ["\0", 2**70, None, 0.1]}):
        await store.write(ADA, Entry(key=key, value=value))
        await store.write(ADA, Entry(key="second", value=False))
        assert (await store.read(ADA, key)).value == value
    with pytest.raises(OverCap):
        await store.write(ADA, Entry(key="third", value=1))
    monkeypatch.setattr(memory_store, "MAX_BYTES", 10_000)
    with pytest.raises(OverCap):
        await store.write(ADA, Entry(key="second", value="x" * 10_000))
    assert sorted(await store.keys(ADA)) == [key, "second"]
    assert [await store.delete(ADA, key), await store.delete(ADA, key)] == [True, False]


def test_the_memory_tool_is_scoped_to_organisation_user_and_workspace(service, user):
    written = user.result("memory", operation="write", key="mode", value="")
    assert user.result("memory", operation="read", key="mode") == written
    assert user.result("memory", operation="list") == {"keys": ["mode"]}
    read, miss = {"operation": "read", "key": "mode"}, {"key": "mode", "value": None, "updated_at": None}
    assert user.execute("memory", read, workspace_id="other").json()["result"] == miss
    for other in (service.user(), service.user(organization_id=user.organization_id, user_id="other")):
        assert other.result("memory", **read) == miss
    assert user.result("memory", operation="delete", key="mode") == {"key": "mode", "deleted": True}


def test_the_memory_tool_names_what_is_missing_or_too_large(user):
    def error(**arguments):
        return user.call("memory", operation="write", **arguments)["error"]

    assert error(value=1) == "Missing 'key' argument"
    assert error(key="k") == "Missing 'value' argument"
    assert "at most 512" in error(key="k" * (MAX_KEY_CHARACTERS + 1), value=1)
    assert "1 MiB" in error(key="k", value="x" * (MAX_VALUE_BYTES - 1))
