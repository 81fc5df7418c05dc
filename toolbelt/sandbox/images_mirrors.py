"""What an image build needs in order to reach the package mirrors that this host uses."""

import os
import shlex
import shutil
import ssl
import subprocess
from pathlib import Path

import certifi

from toolbelt.settings import Section

DEBIAN_ARCHIVE = "http://deb.debian.org/debian"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class MirrorSettings(Section):
    debian_mirror: str | None = None
    """The Debian archive that images are built from. The host's by default, or else Debian's own."""
    debian_security_mirror: str | None = None
    """The archive of Debian's security updates. The host's by default, or else Debian's own."""


def apt_mirrors() -> dict[str, str]:
    """The variables that `install-packages` reads for apt."""
    settings = MirrorSettings()
    mirrors = {
        "DEBIAN_ARCHIVE": settings.debian_mirror or _host_archive("Debian") or DEBIAN_ARCHIVE,
        "DEBIAN_SECURITY": settings.debian_security_mirror or _host_archive("Debian-Security"),
        "APT_PROXY": _ask_apt("apt-config", "dump", "--format", "%v%n", "Acquire::http::Proxy"),
    }
    return {name: value for name, value in mirrors.items() if value}


def certificate_bundle() -> Path:
    return Path(ssl.get_default_verify_paths().cafile or certifi.where())


def build_arguments() -> dict[str, str]:
    """Docker records build arguments in the image, all but the proxy variables.

    The mirrors' addresses may hold passwords, so they travel in a proxy variable that nothing else reads.
    """
    mirrors = apt_mirrors()
    script = " ".join(f"{name}={shlex.quote(value)}" for name, value in mirrors.items())
    return {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ} | {"FTP_PROXY": script}


def _host_archive(label: str) -> str | None:
    return _ask_apt("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")


def _ask_apt(*command: str) -> str | None:
    """The first web address that the command prints, on a host that has apt."""
    if not shutil.which(command[0]):
        return None
    words = subprocess.run(command, capture_output=True, text=True).stdout.split()
    return next((word for word in words if word.startswith(("http://", "https://"))), None)
