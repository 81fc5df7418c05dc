import io
import secrets
import shutil
import ssl
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
import trustme

from toolbelt.egress.hosts import basic_authorization
from toolbelt.errors import SetupError
from toolbelt.sandbox import engine, images
from toolbelt.sandbox.images_mirrors import apt_mirrors

PASSWORD = "it's s3cret/@$x"


@pytest.fixture
def client(docker_host):
    return engine.connect()


@pytest.fixture
def sources(tmp_path, monkeypatch):
    copy = shutil.copytree(images.SOURCES, tmp_path / "sandbox_images")
    monkeypatch.setattr(images, "SOURCES", copy)
    return copy


def run(client, image, script, **options):
    return client.containers.run(
        image, ["sh", "-ec", script], network_mode="none", remove=True, **options
    ).decode()


@pytest.mark.parametrize(
    ("name", "commands"),
    [("python", "node npm"), ("node", "node npm"), ("rust", "rustc cargo cc mold")],
)
def test_an_image_has_its_commands_an_ordinary_user_and_no_setuid_program(client, name, commands):
    script = f"""
        which bash git curl jq rg ps python pip uv {commands} >/dev/null
        id -u; stat -c %u /workspace; find /usr -type f -perm /6000
    """
    assert run(client, images.ensure_image(client, name), script) == "1000\n1000\n"


def test_a_runner_edit_builds_one_thin_layer_once_however_many_ask(client, sources):
    original = images.ensure_image(client, "node")
    (sources / "runner/edit.py").write_text(f"EDIT = '{secrets.token_hex()}'")
    lines = []
    with ThreadPoolExecutor() as pool:
        (edited,) = set(pool.map(lambda _: images.ensure_image(client, "node", lines.append), range(3)))
    try:
        assert edited != original
        assert images.is_present(client, original)
        assert sum("compileall" in line for line in lines) == 1
        assert not any("install-packages" in line for line in lines)
        assert "edit.cpython" in run(client, edited, "ls /opt/toolbelt/runner/__pycache__")
    finally:
        client.images.remove(edited)


def test_an_edit_changes_the_tags_of_the_images_built_on_it_and_no_others(sources):
    before = {name: images.image_tag(name) for name in images.IMAGES}
    (sources / "rust/__pycache__").mkdir()
    (sources / "rust/__pycache__/stray.pyc").touch()
    (sources / "node/Dockerfile").write_text("FROM elsewhere")
    assert {name for name in images.IMAGES if images.image_tag(name) != before[name]} == {"node", "python"}


def test_a_setting_replaces_an_image(client, monkeypatch):
    rust = images.ensure_image(client, "rust")
    monkeypatch.setenv("TOOLBELT_IMAGES", f'{{"node": "{rust}"}}')
    assert images.ensure_image(client, "node") == rust


def test_a_failed_build_shows_its_output(client, sources):
    (sources / "rust/Dockerfile").write_text("ARG BASE\nFROM $BASE\nRUN echo no $((6 * 7)) here; false")
    with pytest.raises(SetupError, match=r"(?s)rust/Dockerfile failed.*no 42 here"):
        images.ensure_image(client, "rust")


def test_a_host_with_no_debian_source_builds_from_debians_archive(tmp_path, monkeypatch):
    (tmp_path / "sources.list").write_text("deb http://ubuntu.invalid/ubuntu noble main")
    (tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}";')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.delenv("TOOLBELT_DEBIAN_MIRROR", raising=False)
    assert apt_mirrors()["DEBIAN_ARCHIVE"] == "http://deb.debian.org/debian"


class LockedIndex(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != basic_authorization("builder", PASSWORD):
            self.send_error(401)
            return
        page = b'<a href="/files/mirrored-1-py3-none-any.whl">mirrored-1-py3-none-any.whl</a>'
        body = wheel() if self.path.endswith(".whl") else page
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


def wheel():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mirrored.py", "print('from the mirror')")
        archive.writestr(
            "mirrored-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mirrored\nVersion: 1\n"
        )
        archive.writestr("mirrored-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("mirrored-1.dist-info/RECORD", "")
    return content.getvalue()


@pytest.fixture
def locked_mirror(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), LockedIndex) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        login = f"builder:{quote(PASSWORD, safe='')}"
        monkeypatch.setenv("PIP_INDEX_URL", f"https://{login}@127.0.0.1:{server.server_port}/simple")
        monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
        yield
        server.shutdown()


def test_a_build_uses_a_mirror_with_its_own_ca_and_keeps_no_password(client, locked_mirror):
    tag, lines = f"toolbelt-test:{secrets.token_hex(4)}", []
    files = {"Dockerfile": b"ARG BASE\nFROM $BASE\nRUN install-packages pip mirrored"}
    base = images.ensure_layer(client, "base", lines.append)
    images.build_with_mirrors(client, tag, "Dockerfile", base, files, lines.append)
    try:
        search = "grep -rlF s3cret /etc /home /opt /root /tmp /usr/local/lib /var || true"
        assert run(client, tag, f"python -m mirrored; {search}") == "from the mirror\n"
        assert "s3cret" not in str([client.api.inspect_image(tag), client.api.history(tag), lines])
    finally:
        client.images.remove(tag)
