"""Raw transfers, uploads and artifacts over HTTP."""

import base64
import random
import socket

import httpx
import pytest

from tests.stack import eventually
from toolbelt_api.bodies import MAX_BODY_BYTES

DATA = random.Random(0).randbytes(12_000_001)
FILES = "/api/v1/workspaces/default/files"
FORM = {"content-type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="%s"; filename="f"\r\n\r\n%s\r\n'


@pytest.fixture
def new_blobs(service):
    def blobs():
        return {path for kind in ("uploads", "artifacts") for path in (folder / kind).glob("*")}

    folder = service.settings["data_dir"] / "blobs"
    before = blobs()
    return lambda: blobs() - before


def link(artifact):
    """The path and query, so that a wrong public URL cannot send a test to another server."""
    return httpx.URL(artifact["url"]).raw_path.decode()


def begin(user, line, headers="", body=b""):
    """A request that the test can walk away from."""
    connection = socket.create_connection((user.base_url.host, user.base_url.port))
    identity = f"authorization: Bearer {user.key}\r\nx-allternit-user-id: {user.user_id}\r\n"
    connection.sendall(f"{line} HTTP/1.1\r\nhost: x\r\n{identity}{headers}\r\n".encode() + body)
    return connection


@pytest.mark.parametrize("data", [b"", DATA], ids=["empty", "large"])
def test_bytes_go_in_and_out_unchanged_and_leave_no_blob(ada, new_blobs, data):
    put = ada.put(f"{FILES}/in/a b%23é.html", content=iter([data]))
    assert put.json() == {"path": "in/a b#é.html", "written": True, "size": len(data)}
    got = ada.get(f"{FILES}/in/a b%23é.html")
    assert got.content == data
    assert got.headers["content-type"] == "application/octet-stream"
    assert got.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20b%23%C3%A9.html"
    assert ada.wait(got.headers["x-toolbelt-execution-id"])["tool"] == "file.read"
    eventually(lambda: not new_blobs())


def test_a_transfer_that_fails_has_a_fitting_status_and_leaves_no_blob(ada, new_blobs):
    ada.result("shell.exec", command="mkdir d; mkfifo p")
    assert [ada.get(f"{FILES}/{path}").status_code for path in ("nope", "d", "p", "%00")] == [
        404,
        400,
        400,
        400,
    ]
    assert [ada.put(f"{FILES}/{path}", content=b"x").status_code for path in ("d", "", "/usr/x")] == [
        400,
        400,
        403,
    ]
    with begin(ada, f"PUT {FILES}/f", f"content-length: {(10_240 << 20) + 1}\r\n") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert not new_blobs()


def test_a_client_that_goes_away_leaves_the_old_file_and_no_blob(ada, new_blobs):
    ada.put(f"{FILES}/f", content=DATA)
    with begin(ada, f"PUT {FILES}/f", f"content-length: {2 * len(DATA)}\r\n", bytes(len(DATA))):
        eventually(new_blobs)
    eventually(lambda: not new_blobs())
    with begin(ada, f"GET {FILES}/f") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    eventually(lambda: not new_blobs())
    assert ada.get(f"{FILES}/f").content == DATA


def test_a_transfer_waits_for_approval_like_any_call(ada, new_blobs):
    def approved(response):
        assert response.status_code == 202
        ada.post(f"/api/v1/beta/approvals/{response.json()['approval_id']}/approve").raise_for_status()
        return ada.wait(response.json()["execution_id"])["result"]

    ada.put("/api/v1/policy", json={"rules": [{"tool": "file.*", "action": "ask"}]})
    assert approved(ada.put(f"{FILES}/f", content=b"bytes"))["written"]
    assert not new_blobs()
    assert ada.get(link(approved(ada.get(f"{FILES}/f"))["artifact"])).content == b"bytes"


def test_an_upload_belongs_to_its_user_until_it_is_deleted(service, ada, new_blobs):
    upload = ada.post("/api/v1/uploads", data={"note": "x"}, files={"file": ("résumé.pdf", DATA)}).json()
    assert (upload["name"], upload["content_type"], upload["size"]) == (
        "résumé.pdf",
        "application/pdf",
        len(DATA),
    )
    assert ada.result("file.write", path="f", uploadId=upload["uploadId"])["size"] == len(DATA)
    for other in (service.user(), service.user(organization_id=ada.organization_id, user_id="other")):
        assert other.get(upload["url"]).status_code == other.delete(upload["url"]).status_code == 404
    assert ada.get(upload["url"].replace("uploads", "artifacts")).status_code == 404
    assert ada.get(upload["url"]).content == DATA
    assert ada.delete(upload["url"]).status_code == 200
    assert ada.get(upload["url"]).status_code == 404
    assert not new_blobs()


@pytest.mark.parametrize(
    ("asked", "status", "content"),
    [
        ("1-2", 206, b"12"),
        ("3-", 206, b"34"),
        ("-2", 206, b"34"),
        ("5-", 416, b""),
        ("0-0,2-2", 200, b"01234"),
    ],
)
def test_a_range_of_an_upload_is_served(shared_user, asked, status, content):
    body = {"name": "a\r\nb", "mediaType": "x\r\ny: z", "dataBase64": base64.b64encode(b"01234").decode()}
    url = shared_user.post("/api/v1/uploads", json=body).json()["url"]
    response = shared_user.get(url, headers={"range": f"bytes={asked}"})
    assert (response.status_code, response.content) == (status, content)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"json": {"name": "a"}}, "Missing 'dataBase64' field"),
        ({"json": {"dataBase64": "a!b="}}, "Invalid 'dataBase64'"),
        ({"content": b"raw"}, "Send multipart"),
        ({"content": bytes(MAX_BODY_BYTES + 1)}, "Send it as multipart"),
        ({"content": b"", "headers": {"content-type": "multipart/form-data"}}, "needs a boundary"),
        ({"content": PART % (b"other", b"x") + b"--b--", "headers": FORM}, "no field named 'file'"),
        ({"content": PART % (b"file", b"cut"), "headers": FORM}, "ends before"),
        ({"content": PART % (b"file", b"x") * 2 + b"--b--", "headers": FORM}, "more than one"),
        ({"content": PART % (b"other", bytes(2**20)), "headers": FORM}, "over 1 MiB"),
        ({"content": b"--b\r\n\0", "headers": FORM}, "malformed"),
    ],
)
def test_a_bad_upload_is_refused_and_nothing_is_kept(shared_user, new_blobs, request_, message):
    response = shared_user.post("/api/v1/uploads", **request_)
    assert response.status_code in (400, 413)
    assert message in response.json()["error"]
    assert not new_blobs()


def test_an_artifacts_url_opens_without_a_key_and_only_as_signed(ada):
    code = "mkdir -p outputs; echo '<script>' > outputs/a.svg; echo > outputs/b.txt"
    first, second = ada.result("code_execution", language="bash", code=code)["artifacts"]
    url = link(first)
    with httpx.Client(base_url=ada.base_url, trust_env=False) as anyone:
        response = anyone.get(url)
        assert (response.content, response.headers["x-content-type-options"]) == (b"<script>\n", "nosniff")
        assert response.headers["content-type"] == "application/octet-stream"
        assert anyone.get(url.partition("?")[0]).status_code == 401
        assert anyone.get(url.replace("expires=", "expires=9")).status_code == 403
        assert anyone.get(url.replace(first["id"], second["id"])).status_code == 403
        assert anyone.delete(url).status_code == 401
        assert ada.delete(url).status_code == 200
        assert anyone.get(url).status_code == 404
