"""What an image build needs in order to reach the package mirrors that this host uses."""

import os
import shlex
import shutil
import ssl
import subprocess
from pathlib import Path

import certifi

from toolbelt.settings import Section

PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class MirrorSettings(Section):
    debian_mirror: str | None = None
    """The Debian archive that images are built from. The host's by default, or else Debian's own."""
    debian_security_mirror: str | None = None
    """The archive of Debian's security updates. The host's by default, or else Debian's own."""


def debian_archives() -> tuple[str, str]:
    settings = MirrorSettings()
    return (
        settings.debian_mirror or _host_archive("Debian") or "http://deb.debian.org/debian",
        settings.debian_security_mirror
        or _host_archive("Debian-Security")
        or "http://deb.debian.org/debian-security",
    )


def _host_archive(label: str) -> str | None:
    if not shutil.which("apt-get"):
        return None
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}"]
    archives = subprocess.run(command, capture_output=True, text=True).stdout.split()
    return next((archive for archive in archives if archive.startswith("http")), None)


def trusted_certificates() -> bytes:
    return Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()


def build_arguments() -> dict[str, str]:
    """Docker records build arguments in the image, all but the proxy variables.

    The mirrors' addresses may hold passwords, so they travel in a proxy variable that nothing else reads.
    """
    archive, security = debian_archives()
    mirrors = {"DEBIAN_ARCHIVE": archive, "DEBIAN_SECURITY": security}
    script = " ".join(f"{name}={shlex.quote(value)}" for name, value in mirrors.items())
    return {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ} | {"FTP_PROXY": script}
