"""`installer.py LANGUAGE PACKAGE...` installs into the workspace. It runs as user code does."""

import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

MANIFEST = """[package]
name = "dependencies"
version = "0.0.0"
edition = "2021"

[profile.dev]
debug = false

[workspace]
"""


def run(*argv: str | Path, stdin: str = "") -> str:
    return subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def install_python(folder: Path, packages: list[str]) -> None:
    """uv sees one folder of packages, so it is told to prefer what is in either, and given the difference."""
    versions = {canonical(each.name): each.version for each in reversed(list(metadata.distributions()))}
    present = {f"{name}=={version}" for name, version in versions.items()}
    wanted = [each for each in packages if canonical(each) not in versions and each.lower() not in present]
    if not wanted:
        return
    with tempfile.TemporaryDirectory() as scratch:
        del os.environ["UV_NO_CACHE"]
        options = ("--quiet", "--no-config", "--python", sys.executable, "--cache-dir", f"{scratch}/cache")
        pins = Path(scratch, "pins.txt")
        pins.write_text("\n".join(present))
        plain = ("--no-header", "--no-annotate")
        run("uv", "pip", "compile", *options, *plain, "-o", pins, "-", stdin="\n".join(wanted))
        if missing := set(pins.read_text().split()) - present:
            run("uv", "pip", "install", *options, "--no-deps", "--prefix", folder, *missing)


def install_node(folder: Path, packages: list[str]) -> None:
    """Into /workspace/node_modules, the one place where both `require` and `import` look."""
    run("npm", "install", "--loglevel=error", "--", *packages)


def install_rust(folder: Path, packages: list[str]) -> None:
    """Cargo builds the crates once. Programs are then compiled against them by rustc alone."""
    os.chdir(folder)
    manifest = Path("Cargo.toml")
    before = manifest.read_text() if manifest.exists() else MANIFEST
    manifest.write_text(before)
    Path("src").mkdir(exist_ok=True)
    Path("src/lib.rs").touch()
    try:
        for package in packages:
            features = "".join(re.findall(r"\[(.*)\]", package))
            run("cargo", "add", "--quiet", "--features", features, "--", re.sub(r"\[.*\]", "", package))
        built = run("cargo", "build", "--quiet", "--message-format=json-render-diagnostics")
    except subprocess.CalledProcessError:
        manifest.write_text(before)
        raise
    Path("flags.new").write_text("\n".join(rustc_flags(folder, built)))
    Path("flags.new").replace("flags")


def rustc_flags(folder: Path, built: str) -> list[str]:
    host = run("rustc", "--print=host-tuple").strip()
    graph = json.loads(run("cargo", "metadata", "--quiet", "--format-version=1", "--filter-platform", host))[
        "resolve"
    ]
    root = next(node for node in graph["nodes"] if node["id"] == graph["root"])
    names = {dependency["pkg"]: dependency["name"] for dependency in root["deps"]}
    libraries, search_paths = {}, [f"dependency={folder}/target/debug/deps"]
    for message in map(json.loads, built.splitlines()):
        search_paths += message.get("linked_paths", [])
        for path in message.get("filenames", []):
            if message["package_id"] in names and path.endswith((".rlib", ".so")):
                libraries[names[message["package_id"]]] = path
    return [
        *(f"-L{path}" for path in search_paths),
        *(f"--extern={n}={path}" for n, path in libraries.items()),
    ]


INSTALLERS = {"python": install_python, "node": install_node, "rust": install_rust}


def main(language: str, *packages: str) -> None:
    folder = Path("/workspace/.toolbelt", language)
    folder.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    try:
        INSTALLERS[language](folder, list(packages))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
