"""The Debian image that everything is built on: pulled, or else made from the host's apt sources."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import docker
from docker.errors import APIError

from toolbelt.errors import SetupError
from toolbelt.sandbox.engine import explained
from toolbelt.sandbox.images_mirrors import apt_mirrors, trusted_certificates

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
    mirrors = apt_mirrors()
    unwanted = ("/usr/share/doc/*", "/usr/share/info/*", "/usr/share/locale/*", "/usr/share/man/*")
    with tempfile.TemporaryDirectory() as folder:
        archive, certificates = Path(folder, "debian.tar"), Path(folder, "ca.pem")
        certificates.write_bytes(trusted_certificates())
        Path(folder).chmod(0o755)  # apt downloads as another user.
        # The mirror's address may hold a password, so it stays off the command line and out of the image.
        source = f"deb {mirrors['DEBIAN_ARCHIVE']} {SUITE} main\n"
        command = [
            "mmdebstrap",
            "--variant=apt",
            f"--keyring={KEYRING}",
            f'--aptopt=Acquire::https::CaInfo "{certificates}"',
            "--dpkgopt=force-unsafe-io",
            *(f"--dpkgopt=path-exclude={pattern}" for pattern in unwanted),
            '--customize-hook=cd "$1"/etc/apt && rm -f sources.list sources.list.d/* apt.conf.d/99mmdebstrap',
            SUITE,
            str(archive),
            "-",
        ]
        proxy = {"http_proxy": mirrors["APT_PROXY"]} if "APT_PROXY" in mirrors else {}
        _run(command, source, os.environ | proxy)
        with explained("Importing the Debian image"):
            client.api.import_image(str(archive), repository=BOOTSTRAPPED)


def _run(command: list[str], stdin: str, environment: dict[str, str]) -> None:
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment, text=True
    ) as process:
        try:
            log = process.communicate(stdin)[1]
        except KeyboardInterrupt:
            process.terminate()  # Unlike a kill, this lets it undo its mounts.
            process.communicate()
            raise
    if process.returncode:
        advice = "Making the Debian image failed. TOOLBELT_DEBIAN_MIRROR sets the archive it comes from."
        raise SetupError("\n".join([advice, *log.splitlines()[-8:]]))
