"""Reads which mirrors the worker host's own pip, npm and cargo are set to use."""

import base64
import configparser
import netrc
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from toolbelt.egress.hosts import basic_authorization, canonical
from toolbelt.errors import SetupError

CARGO_PLACEHOLDER = "added-by-the-toolbelt-proxy"


@dataclass(frozen=True)
class Mirror:
    url: str
    """Without its password."""
    root: str
    """The path under which its index and its packages lie, ending in a slash."""
    authorization: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, url: str, authorization: str | None = None, *, packages_beside: bool = False) -> "Mirror":
        parts = urlsplit(url)
        if parts.username or parts.password:
            authorization = basic_authorization(unquote(parts.username or ""), unquote(parts.password or ""))
        root = parts.path.rstrip("/")
        root = root.rpartition("/")[0] if packages_beside else root
        return cls(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), f"{root}/", authorization)

    @property
    def origin(self) -> tuple[str, str, int]:
        parts = urlsplit(self.url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return parts.scheme, canonical(parts.hostname or ""), port


@dataclass
class PackageConfig:
    """All but the mirrors' passwords is fit for a sandbox to see."""

    mirrors: list[Mirror] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    npmrc: str = ""
    cargo: str = ""
    ca_files: list[str | None] = field(default_factory=list)

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "PackageConfig":
        config, home = cls(), Path(environ.get("HOME") or Path.home())
        for tool, read in (("pip", config._pip), ("npm", config._npm), ("cargo", config._cargo)):
            try:
                read(environ, home)
            except (ValueError, configparser.Error) as error:
                # The parser's own message may quote a line that holds a password.
                message = f"This host's {tool} configuration cannot be read ({type(error).__name__})"
                raise SetupError(message) from None
        return config

    def _add(self, url: str, authorization: str | None = None, *, packages_beside: bool = False) -> Mirror:
        mirror = Mirror.at(url, authorization, packages_beside=packages_beside)
        if not mirror.origin[1]:
            raise ValueError
        self.mirrors.append(mirror)
        return mirror

    def _pip(self, environ: Mapping[str, str], home: Path) -> None:
        options = _pip_options(environ, home)
        self.ca_files.append(options.get("cert"))
        index = options.get("index-url") or environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL", "")
        insecure = options.get("trusted-host", "").split()
        for urls, variables in (
            (index, ("PIP_INDEX_URL", "UV_DEFAULT_INDEX")),
            (options.get("extra-index-url", ""), ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL")),
        ):
            found = [
                self._add(url, _netrc_authorization(environ, home, url), packages_beside=True).url
                for url in filter(_is_web, urls.split())
            ]
            insecure += [urlsplit(url).netloc for url in found if url.startswith("http:")]
            if found:
                self.environment |= dict.fromkeys(variables, " ".join(found))
        if insecure:
            self.environment |= dict.fromkeys(("PIP_TRUSTED_HOST", "UV_INSECURE_HOST"), " ".join(insecure))

    def _npm(self, environ: Mapping[str, str], home: Path) -> None:
        options = _npm_options(environ, home)
        self.ca_files.append(options.get("cafile"))
        for key, url in options.items():
            if re.fullmatch(r"(@[\w.-]+:)?registry", key) and _is_web(url):
                self.npmrc += f"{key}={self._add(url, _npm_authorization(options, url)).url}\n"

    def _cargo(self, environ: Mapping[str, str], home: Path) -> None:
        folder = Path(environ.get("CARGO_HOME") or home / ".cargo")
        config = tomllib.loads(_text(folder / "config") or _text(folder / "config.toml"))
        self.ca_files.append(environ.get("CARGO_HTTP_CAINFO") or config.get("http", {}).get("cainfo"))
        indexes = {}
        for name, index, token in _cargo_registries(environ, folder, config):
            protocol, url = ("sparse+", index[7:]) if index.startswith("sparse+") else ("", index)
            if _is_web(url):
                mirror = self._add(url, token, packages_beside=True)
                indexes[name] = protocol + mirror.url
                self.cargo += f'[registries."{name}"]\nindex = "{indexes[name]}"\n'
                # Cargo will not ask a registry that wants a token unless it has one to send.
                self.cargo += f'token = "{CARGO_PLACEHOLDER}"\n' if mirror.authorization else ""
        if (replacement := config.get("source", {}).get("crates-io", {}).get("replace-with")) in indexes:
            self.cargo += f'[source.crates-io]\nreplace-with = "{replacement}"\n'
        if indexes:
            self.cargo += '[registry]\nglobal-credential-providers = ["cargo:token"]\n'


def _pip_options(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    named = environ.get("PIP_CONFIG_FILE")
    paths = [
        *(Path(folder, "pip/pip.conf") for folder in environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")),
        Path("/etc/pip.conf"),
        home / ".pip/pip.conf",
        home / "Library/Application Support/pip/pip.conf",
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
        Path(sys.prefix, "pip.conf"),
        *([Path(named)] if named else []),
    ]
    parser = configparser.RawConfigParser()
    parser.read([] if named == os.devnull else paths, "utf-8-sig")
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in environ.items() if name.startswith("PIP_") and value]
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def _netrc_authorization(environ: Mapping[str, str], home: Path, url: str) -> str | None:
    with suppress(OSError, netrc.NetrcParseError):
        logins = netrc.netrc(environ.get("NETRC") or home / ".netrc")
        if login := logins.hosts.get(urlsplit(url).hostname or ""):
            return basic_authorization(login[0], login[2] or "")
    return None


def _npm_options(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    given = {
        name[11:].lower(): value for name, value in environ.items() if name.lower()[:11] == "npm_config_"
    }
    shared = [given["globalconfig"]] if "globalconfig" in given else ["/etc/npmrc", "/usr/local/etc/npmrc"]
    options = {}
    for path in (*shared, given.get("userconfig") or home / ".npmrc"):
        text = re.sub(r"\$\{(\w+)\??\}", lambda match: environ.get(match[1], ""), _text(Path(path)))
        for key, value in re.findall(r"^[ \t]*([^#;=\s]+)[ \t]*=(.*)", text, re.MULTILINE):
            options[key] = value.strip().strip("\"'")
    return options | {key: value for key, value in given.items() if value}


def _npm_authorization(options: Mapping[str, str], url: str) -> str | None:
    """As npm does, from the longest `//host/path` that has credentials."""
    scope = "//" + url.partition("//")[2].rstrip("/") + "/"
    while len(scope) > 2:
        if token := options.get(f"{scope}:_authToken"):
            return f"Bearer {token}"
        if encoded := options.get(f"{scope}:_auth"):
            return f"Basic {encoded}"
        if password := options.get(f"{scope}:_password"):
            return basic_authorization(
                options.get(f"{scope}:username", ""), base64.b64decode(password).decode()
            )
        scope = re.sub(r"([^/]+|/)$", "", scope)
    return None


def _cargo_registries(
    environ: Mapping[str, str], folder: Path, config: dict[str, Any]
) -> Iterator[tuple[str, str, str | None]]:
    """Each name, index and token. A source that replaces the default registry counts as a registry."""
    tokens = tomllib.loads(_text(folder / "credentials.toml")).get("registries", {})
    entries = {name: {"index": source.get("registry")} for name, source in config.get("source", {}).items()}
    entries |= config.get("registries", {})
    for variable in environ:
        if match := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", variable):
            entries.setdefault(match[1].lower().replace("_", "-"), {})
    for name, entry in entries.items():
        prefix = f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}"
        token = environ.get(f"{prefix}_TOKEN") or tokens.get(name, {}).get("token") or entry.get("token")
        if name != "crates-io" and (index := environ.get(f"{prefix}_INDEX") or entry.get("index")):
            yield name, index, token


def _is_web(url: str) -> bool:
    """A folder on the host is no use to a sandbox."""
    return url.startswith(("http://", "https://"))


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError:
        return ""
