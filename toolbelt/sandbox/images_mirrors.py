"""What an image build needs in order to reach the package mirrors that this host uses."""

import base64
import os
import shlex
import shutil
import subprocess
from urllib.parse import quote

from toolbelt.egress.mirrors import ca_bundle
from toolbelt.egress.package_config import Mirror, PackageConfig
from toolbelt.settings import Section

DEBIAN_ARCHIVE = "http://deb.debian.org/debian"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class MirrorSettings(Section):
    """Mirrors for image builds."""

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


def pip_mirrors() -> dict[str, str]:
    """The host's settings for pip and uv, with each index's password."""
    config = PackageConfig.read(os.environ)
    # The first of several mirrors at one address is pip's.
    logins = {mirror.url: _with_password(mirror) for mirror in reversed(config.mirrors)}
    return {
        name: " ".join(logins.get(word, word) for word in value.split())
        for name, value in config.environment.items()
    }


def trusted_certificates() -> bytes:
    return ca_bundle(os.environ.get("REQUESTS_CA_BUNDLE"), *PackageConfig.read(os.environ).ca_files)


def build_arguments() -> dict[str, str]:
    """Docker records build arguments in the image, all but the proxy variables.

    The mirrors' addresses may hold passwords, so they travel in a proxy variable that nothing else reads.
    """
    mirrors = apt_mirrors() | pip_mirrors()
    script = " ".join(f"{name}={shlex.quote(value)}" for name, value in mirrors.items())
    return {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ} | {"FTP_PROXY": script}


def _with_password(mirror: Mirror) -> str:
    scheme, _, encoded = (mirror.authorization or "").partition(" ")
    if scheme != "Basic":
        return mirror.url
    return mirror.url.replace("://", f"://{quote(base64.b64decode(encoded), safe=':')}@", 1)


def _host_archive(label: str) -> str | None:
    return _ask_apt("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")


def _ask_apt(*command: str) -> str | None:
    """The first web address that the command prints, on a host that has apt."""
    if not shutil.which(command[0]):
        return None
    words = subprocess.run(command, capture_output=True, text=True).stdout.split()
    return next((word for word in words if word.startswith(("http://", "https://"))), None)
