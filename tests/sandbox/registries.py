"""A package index, an npm registry and a crate registry, as static files on loopback."""

import hashlib
import io
import json
import tarfile
import zipfile

from tests.web.sites import Answer, Site


class Registries(Site):
    def __init__(self):
        super().__init__()
        self.otherwise = self._serve_file
        self.files = {"/cargo/index/config.json": json.dumps({"dl": f"{self.url}/cargo/files"}).encode()}

    def environment(self, home):
        """That of a host whose installers are set to use these."""
        (home / ".cargo").mkdir()
        (home / ".cargo/config.toml").write_text(
            '[source.crates-io]\nreplace-with = "local"\n'
            f'[source.local]\nregistry = "sparse+{self.url}/cargo/index/"'
        )
        pip = {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": f"{self.url}/simple"}
        return {"HOME": str(home), "npm_config_registry": f"{self.url}/npm/", **pip}

    def wheel(self, name, version, *requirements):
        archive, info = io.BytesIO(), f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {each}\n" for each in requirements)
        members = {
            f"{name}.py": f"version = {version!r}",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
        with zipfile.ZipFile(archive, "w") as wheel:
            for path, text in members.items():
                wheel.writestr(path, text)
        file, page = f"{name}-{version}-py3-none-any.whl", f"/simple/{name}/"
        self.files[f"/files/{file}"] = archive.getvalue()
        self.files[page] = self.files.get(page, b"") + f'<a href="/files/{file}">{file}</a>'.encode()

    def npm_package(self, name, version):
        manifest = {"name": name, "version": version}
        members = {
            "package/package.json": json.dumps(manifest),
            "package/index.js": f"module.exports = {name!r}",
        }
        self.files[f"/npm/{name}.tgz"] = _tarball(members)
        versions = {version: {**manifest, "dist": {"tarball": f"{self.url}/npm/{name}.tgz"}}}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self.files[f"/npm/{name}"] = json.dumps(listing).encode()

    def crate(self, name, source, lib=""):
        version = "1.0.0"
        manifest = (
            f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n[features]\nloud = []'
        )
        manifest += f"\n[lib]\n{lib}"
        crate = _tarball({f"{name}-{version}/Cargo.toml": manifest, f"{name}-{version}/src/lib.rs": source})
        self.files[f"/cargo/files/{name}/{version}/download"] = crate
        entry = {"name": name, "vers": version, "deps": [], "features": {"loud": []}, "yanked": False}
        entry["cksum"] = hashlib.sha256(crate).hexdigest()
        self.files[f"/cargo/index/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry).encode()

    def _serve_file(self, seen):
        body = self.files.get(seen.target, b"")
        kind = "text/html" if seen.target.startswith("/simple") else "application/json"
        return Answer(body, 200 if body else 404, {"Content-Type": kind})


def _tarball(members):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in members.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()
