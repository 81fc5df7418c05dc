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
    target = run("rustc", "--print=host-tuple").strip()
    manifest = Path("Cargo.toml")
    before = manifest.read_text() if manifest.exists() else MANIFEST
    manifest.write_text(before)
    Path("src").mkdir(exist_ok=True)
    Path("src/lib.rs").touch()
    try:
        for package in packages:
            features = "".join(re.findall(r"\[(.*)\]", package))
            run("cargo", "add", "--quiet", "--features", features, "--", re.sub(r"\[.*\]", "", package))
        built = run(
            "cargo", "build", "--quiet", "--target", target, "--message-format=json-render-diagnostics"
        )
    except subprocess.CalledProcessError:
        manifest.write_text(before)
        raise
    Path("flags.new").write_text("\n".join(rustc_flags(target, built)))
    Path("flags.new").replace("flags")


def rustc_flags(target: str, built: str) -> list[str]:
    """A crate may be built twice. Programs get the build for the target, not the one for macros."""
    graph = json.loads(run("cargo", "metadata", "-q", "--format-version=1", "--filter-platform", target))
    root = next(node for node in graph["resolve"]["nodes"] if node["id"] == graph["resolve"]["root"])
    names = {dependency["pkg"]: dependency["name"] for dependency in root["deps"]}
    flags = []
    for message in map(json.loads, built.splitlines()):
        flags += [f"-L{path}" for path in message.get("linked_paths", [])]
        for path in message.get("filenames", []):
            is_macro = "proc-macro" in message["target"]["kind"]
            if is_macro or (path.endswith(".rlib") and f"/{target}/" in path):
                flags.append(f"-Ldependency={Path(path).parent}")
                if name := names.get(message["package_id"]):
                    flags.append(f"--extern={name}={path}")
    return list(dict.fromkeys(flags))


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
