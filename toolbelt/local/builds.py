"""Image builds, as a person at a terminal sees them."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import docker
from docker.errors import DockerException
from rich.console import Console
from rich.text import Text

from toolbelt.errors import SetupError
from toolbelt.sandbox.images import ensure_image, image_tag, is_present
from toolbelt.sandbox.images_debian import Progress


def missing_images(client: docker.DockerClient, names: Sequence[str]) -> list[str]:
    return [name for name in names if not is_present(client, image_tag(name))]


@contextmanager
def progress_line(console: Console) -> Iterator[Progress]:
    """A terminal shows the latest line of the build; a log gets its steps."""
    with console.status("") as status:

        def show(line: str) -> None:
            if console.is_terminal:
                status.update(Text(Text.from_ansi(line).plain.strip()[: console.width - 4], style="dim"))
            elif " : RUN " in line or line.startswith(("Pulling", "Cannot pull")):
                console.print(f"  {line[:100]}")

        yield show


def build(client: docker.DockerClient, names: Sequence[str], console: Console) -> None:
    for name in missing_images(client, names):
        console.print(f"Building the {name} image. This happens once.")
        started = time.monotonic()
        with progress_line(console) as progress:
            ensure_image(client, name, progress)
        console.print(f"Built the {name} image in {time.monotonic() - started:.0f} s.")


@contextmanager
def building_behind(client: docker.DockerClient, names: Sequence[str], console: Console) -> Iterator[None]:
    """A build that is unfinished at exit is dropped; the engine keeps its finished steps."""
    stopping = threading.Event()

    def build_each() -> None:
        for name in missing:
            try:
                ensure_image(client, name)
                outcome = f"The {name} image is ready."
            except (SetupError, DockerException, OSError) as error:
                outcome = f"The {name} image was not built; its first call will try again. {error}"
            if stopping.is_set():
                return
            console.print(outcome)

    try:
        if missing := missing_images(client, names):
            console.print(f"Building in the background: {', '.join(missing)}. Calls that need these wait.")
            threading.Thread(target=build_each, daemon=True).start()
        yield
    finally:
        stopping.set()
