"""What a sandbox needs so that pip, uv, npm, cargo, git and curl work as they do on the worker's host."""

import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import certifi

from toolbelt.egress.package_config import PackageConfig
from toolbelt.egress.trust import TrustedHost

if TYPE_CHECKING:
    from toolbelt.egress.interception import Authority

FOLDER = "/run/toolbelt/network"
PROXY_PORT = 3128
OWN_HOSTS = ("localhost", "127.0.0.1", "::1")
"""In a sandbox these mean the sandbox, so its own servers are reached without the proxy."""

# A company's DNS may point these at its own cache, which makes them the mirrors.
_DEFAULT_MIRRORS = (
    "pypi.org",
    "files.pythonhosted.org",
    "registry.npmjs.org",
    "index.crates.io",
    "static.crates.io",
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "npm_config_cafile",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class SandboxNetwork:
    def __init__(self, environ: Mapping[str, str]) -> None:
        config = PackageConfig.read(environ)
        self.mirrors = config.mirrors
        origins = [mirror.origin for mirror in self.mirrors]
        self.trusted = [TrustedHost(host, 443) for host in _DEFAULT_MIRRORS]
        self.trusted += [TrustedHost(host, port) for _, host, port in origins]
        self.forwarded = {port: host for _, host, port in origins if host in OWN_HOSTS and port != PROXY_PORT}
        """Mirrors on the host's loopback, which appear at the same port of the sandbox's."""
        self.ports = [PROXY_PORT, *self.forwarded]
        self.locked = {(m.origin[1:]): m.origin[0] for m in self.mirrors if m.authorization}
        """The scheme of each host and port whose requests the proxy must read, to add a password."""

        named = [environ.get(name) for name in (*_CA_VARIABLES, "NODE_EXTRA_CA_CERTS")]
        self._bundle = ca_bundle(*named, *config.ca_files)
        own_ca = self.authority.certificate if "https" in self.locked.values() else b""
        self.files = {
            f"{FOLDER}/ca.pem": self._bundle + own_ca,
            f"{FOLDER}/npmrc": config.npmrc.encode(),
            f"{FOLDER}/cargo/config.toml": config.cargo.encode(),
        }
        self.environment = {
            **dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{PROXY_PORT}"),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(OWN_HOSTS)),
            **dict.fromkeys(_CA_VARIABLES, f"{FOLDER}/ca.pem"),
            "npm_config_globalconfig": f"{FOLDER}/npmrc",
            **config.environment,
        }

    @cached_property
    def authority(self) -> "Authority":
        from toolbelt.egress.interception import Authority

        return Authority([host for (host, _), scheme in self.locked.items() if scheme == "https"])

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """For the proxy's own connections to mirrors."""
        return ssl.create_default_context(cadata=self._bundle.decode())


@cache
def sandbox_network() -> SandboxNetwork:
    return SandboxNetwork(os.environ)


def ca_bundle(*extra_files: str | None) -> bytes:
    """The host's trust and more. Only certificates are taken, since such a file may also hold a key."""
    found: list[bytes] = []
    for name in dict.fromkeys((ssl.get_default_verify_paths().cafile or certifi.where(), *extra_files)):
        with suppress(OSError):
            found += _CERTIFICATE.findall(Path(name).expanduser().read_bytes()) if name else []
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(found))
