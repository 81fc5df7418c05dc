"""A tiny package for each tool, as the routes of a mirror that serves it."""

import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

from tests.web.sites import Answer

BINARY = {"Content-Type": "application/octet-stream"}


def _tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(text), 1_700_000_000
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def python_package(url, name):
    buffer, info = io.BytesIO(), f"{name}-1.0.dist-info"
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(f"{name}.py", f"print('{name} works')")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n")
    file = f"{name}-1.0-py3-none-any.whl"
    link = f'<a href="{url}/pypi/files/{file}">{file}</a>'
    return {
        f"/pypi/simple/{name}/": Answer(link, headers={"Content-Type": "text/html"}),
        f"/pypi/files/{file}": Answer(buffer.getvalue(), headers=BINARY),
    }


def node_package(url, name):
    manifest = {"name": name, "version": "1.0.0"}
    data = _tarball(
        {"package/package.json": json.dumps(manifest), "package/index.js": "console.log('js works')"}
    )
    path = f"/npm/{name}/-/package-1.0.0.tgz"
    version = manifest | {"dist": {"tarball": url + path, "shasum": hashlib.sha1(data).hexdigest()}}
    index = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {f"/npm/{name.replace('/', '%2f')}": Answer(index), path: Answer(data, headers=BINARY)}


def crate(url):
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\nedition = "2021"\n'
    data = _tarball({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": "pub const N: u8 = 42;"})
    entry = {
        "name": "tiny",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(data).hexdigest(),
    }
    return {
        "/cargo/index/config.json": Answer({"dl": f"{url}/cargo/crates", "auth-required": True}),
        "/cargo/index/ti/ny/tiny": Answer(entry),
        "/cargo/crates/tiny/1.0.0/download": Answer(data, headers=BINARY),
    }


def git_repository(folder):
    script = (
        "git init -q . && echo cloned > README && git add . && "
        "git -c user.name=a -c user.email=a@a.test commit -qm first && git update-server-info"
    )
    subprocess.run(script, shell=True, check=True, cwd=folder)
    files = [path for path in (folder / ".git").rglob("*") if path.is_file()]
    return {f"/repo.git/{path.relative_to(folder / '.git')}": Answer(path.read_bytes()) for path in files}
