"""Builds the sandbox images. A tag is a hash of what went in, so an image that exists is up to date."""

import fcntl
import hashlib
import io
import tarfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import docker
import platformdirs
from docker.errors import ImageNotFound
from pydantic import Field

import sandbox_images
from toolbelt.errors import SetupError
from toolbelt.sandbox.engine import explained
from toolbelt.sandbox.images_debian import DEBIAN, Progress, provide_debian
from toolbelt.sandbox.images_mirrors import build_arguments, trusted_certificates
from toolbelt.settings import Section

SOURCES = Path(sandbox_images.__file__).parent

# Each folder of `sandbox_images` that has a Dockerfile, and the one it builds on.
PARENTS = {"base": None, "node": "base", "python": "node", "rust": "base", "convert": "base", "redis": "base"}
IMAGES = ("python", "node", "rust", "convert")

Files = dict[str, bytes]


class ImageSettings(Section):
    """Images."""

    images: dict[str, str] = Field(default_factory=dict)
    """Images to use instead of the built ones, as JSON: `{"python": "my-python:1"}`."""


def ensure_image(client: docker.DockerClient, name: str, progress: Progress = lambda line: None) -> str:
    """Returns the image's tag, after building whatever is missing of it."""
    tag = image_tag(name)
    if is_present(client, tag):
        return tag
    if name in ImageSettings().images:
        with explained(f"Pulling {tag}, which TOOLBELT_IMAGES names,"):
            client.images.pull(tag)
        return tag
    parent = ensure_layer(client, name, progress)
    _once(client, tag, lambda: _build(client, tag, "runner.Dockerfile", parent, _runner(), progress))
    return tag


def image_tag(name: str) -> str:
    if name not in IMAGES:
        raise SetupError(f"There is no image named {name!r}. The images are {', '.join(IMAGES)}.")
    return ImageSettings().images.get(name) or _tag(f"toolbelt-{name}", _layer_tag(name), _runner())


def is_present(client: docker.DockerClient, tag: str) -> bool:
    try:
        client.images.get(tag)
    except ImageNotFound:
        return False
    return True


def ensure_layer(client: docker.DockerClient, name: str, progress: Progress) -> str:
    """An image without the runner. These take minutes, and survive a change to the runner."""
    tag = _layer_tag(name)

    def build() -> None:
        if parent_name := PARENTS[name]:
            parent = ensure_layer(client, parent_name, progress)
        else:
            parent = provide_debian(client, progress)
        build_with_mirrors(client, tag, f"{name}/Dockerfile", parent, _read(name), progress)

    _once(client, tag, build)
    return tag


def build_with_mirrors(
    client: docker.DockerClient, tag: str, dockerfile: str, parent: str, files: Files, progress: Progress
) -> None:
    """Builds a Dockerfile whose steps may call `install-packages`."""
    installer = _read("installer") | {"installer/ca.pem": trusted_certificates()}
    parent = _build(client, None, "installer/Dockerfile", parent, installer, lambda line: None)
    _build(client, tag, dockerfile, parent, files, progress)


def _layer_tag(name: str) -> str:
    parent = PARENTS[name]
    below = _layer_tag(parent) if parent else _tag("debian", DEBIAN, _read("installer"))
    return _tag(f"toolbelt-layer-{name}", below, _read(name))


def _runner() -> Files:
    return _read("runner") | {"runner.Dockerfile": (SOURCES / "runner.Dockerfile").read_bytes()}


def _read(folder: str) -> Files:
    return {
        path.relative_to(SOURCES).as_posix(): path.read_bytes()
        for path in sorted((SOURCES / folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _tag(repository: str, parent: str, files: Files) -> str:
    digest = hashlib.sha256(parent.encode())
    for name, content in files.items():
        digest.update(f"\0{name}\0{len(content)}\0".encode() + content)
    return f"{repository}:{digest.hexdigest()[:12]}"


def _once(client: docker.DockerClient, tag: str, build: Callable[[], object]) -> None:
    with _lock(f"{client.info()['DockerRootDir']} {tag}"):
        if not is_present(client, tag):
            build()


@contextmanager
def _lock(key: str) -> Iterator[None]:
    folder = platformdirs.user_cache_path("toolbelt") / "builds"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / hashlib.sha256(key.encode()).hexdigest()[:16]).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _build(
    client: docker.DockerClient,
    tag: str | None,
    dockerfile: str,
    parent: str,
    files: Files,
    progress: Progress,
) -> str:
    image_id = ""
    recent: deque[str] = deque(maxlen=15)
    with explained(f"Building {dockerfile}"):
        events = client.api.build(
            fileobj=_archive(files),
            custom_context=True,
            dockerfile=dockerfile,
            tag=tag,
            buildargs={"BASE": parent, **build_arguments()},
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
        )
        for event in events:
            if "error" in event:
                raise SetupError("\n".join([f"Building {dockerfile} failed: {event['error']}", *recent]))
            image_id = event.get("aux", {}).get("ID", image_id)
            for line in filter(str.strip, event.get("stream", "").splitlines()):
                recent.append(line)
                progress(line)
    return image_id


def _archive(files: Files) -> io.BytesIO:
    """Modes and times are fixed, so a checkout and a wheel give the same layers."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o755 if content.startswith(b"#!") else 0o644
            archive.addfile(member, io.BytesIO(content))
    buffer.seek(0)
    return buffer
