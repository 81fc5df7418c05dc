"""The Debian image that everything is built on: pulled, or else made from the host's apt sources."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import docker
from docker.errors import APIError

from toolbelt.errors import SetupError
from toolbelt.sandbox.images_mirrors import debian_archives

SUITE = "trixie"
DEBIAN = f"debian:{SUITE}-slim"
BOOTSTRAPPED = f"toolbelt-debian:{SUITE}"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

Progress = Callable[[str], None]


def provide_debian(client: docker.DockerClient, progress: Progress) -> str:
    for tag in (DEBIAN, BOOTSTRAPPED):
        if client.api.images(tag, quiet=True):
            return tag
    progress(f"Pulling {DEBIAN}")
    try:
        client.images.pull(DEBIAN)
    except APIError as error:
        if not (shutil.which("mmdebstrap") and KEYRING.exists()):
            raise SetupError(
                f"Cannot pull {DEBIAN} ({error.explanation}). Load it with `docker load`, or let Toolbelt "
                "make it from apt: `sudo apt-get install mmdebstrap debian-archive-keyring`."
            ) from error
        progress(f"Cannot pull {DEBIAN}; making it from apt instead")
        _bootstrap(client)
        return BOOTSTRAPPED
    return DEBIAN


def _bootstrap(client: docker.DockerClient) -> None:
    unwanted = ("/usr/share/doc/*", "/usr/share/info/*", "/usr/share/locale/*", "/usr/share/man/*")
    command = [
        "mmdebstrap",
        "--variant=apt",
        "--format=tar",
        f"--keyring={KEYRING}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude={pattern}" for pattern in unwanted),
        # The mirror's address may hold a password.
        '--customize-hook=rm -f "$1"/etc/apt/sources.list "$1"/etc/apt/sources.list.d/*',
        SUITE,
    ]
    source = f"deb {debian_archives()[0]} {SUITE} main\n"
    with tempfile.TemporaryFile() as archive:
        result = subprocess.run(
            [*command, "-", "-"], input=source.encode(), stdout=archive, stderr=subprocess.PIPE
        )
        if result.returncode:
            last_lines = result.stderr.decode(errors="replace").splitlines()[-8:]
            advice = "Making the Debian image failed. TOOLBELT_DEBIAN_MIRROR sets the archive it comes from."
            raise SetupError("\n".join([advice, *last_lines]))
        archive.seek(0)
        repository, tag = BOOTSTRAPPED.split(":")
        client.api.import_image_from_data(archive, repository=repository, tag=tag)
