"""Reading the host's package settings."""

import asyncio
import tomllib

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.web.sites import Names
from toolbelt.egress.guard import Guard
from toolbelt.egress.mirrors import FOLDER, SandboxNetwork
from toolbelt.egress.passwords import masked
from toolbelt.errors import SetupError, ToolError
from toolbelt.tools.call import Gate


@pytest.fixture
def host(tmp_path):
    def host(files, **environ):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return SandboxNetwork({"HOME": str(tmp_path), "npm_config_globalconfig": "/dev/null", **environ})

    return host


def test_pips_file_gives_indexes_and_the_environment_wins(host):
    files = {
        ".config/pip/pip.conf": "\ufeff[global]\r\nindex_url = http://a.test:81/simple\r\n"
        "[install]\r\nextra-index-url =\r\n  file:///wheels\r\n  https://b.test/x/simple\r\n",
        ".netrc": "machine b.test login ci password pw\n",
    }
    network = host(files)
    assert network.environment["UV_DEFAULT_INDEX"] == "http://a.test:81/simple"
    assert network.environment["PIP_TRUSTED_HOST"] == "a.test:81"
    assert network.environment["PIP_EXTRA_INDEX_URL"] == "https://b.test/x/simple"
    assert [(m.root, m.authorization) for m in network.mirrors] == [("/", None), ("/x/", "Basic Y2k6cHc=")]
    network = host(files, PIP_INDEX_URL="https://ci:p%77@c.test/simple")
    assert network.environment["PIP_INDEX_URL"] == "https://c.test/simple"
    assert network.mirrors[0].authorization == "Basic Y2k6cHc="


@pytest.mark.parametrize(
    ("lines", "authorization"),
    [
        ("//a.test/npm/:_authToken = t", "Bearer t"),
        ('//a.test/:_auth="Y2k6cHc="', "Basic Y2k6cHc="),
        ("//a.test/npm/:username=ci\n//a.test/npm/:_password=cHc=", "Basic Y2k6cHc="),
        ("//b.test/:_authToken=t\n; //a.test/:_authToken=t", None),
    ],
)
def test_npms_credentials_are_found_and_left_behind(host, lines, authorization):
    network = host({".npmrc": f"registry = https://a.test/npm\n{lines}\n"})
    assert [mirror.authorization for mirror in network.mirrors] == [authorization]
    assert network.files[f"{FOLDER}/npmrc"] == b"registry=https://a.test/npm\n"


def test_cargos_replacement_source_is_passed_on(host):
    config = '[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+https://a.test/index/"'
    given = tomllib.loads(host({".cargo/config.toml": config}).files[f"{FOLDER}/cargo/config.toml"].decode())
    assert given["source"]["crates-io"]["replace-with"] == "m"
    assert given["registries"] == {"m": {"index": "sparse+https://a.test/index/"}}


def test_a_key_beside_a_certificate_stays_on_the_host(host, tmp_path):
    ca = trustme.CA()
    both = (ca.private_key_pem.bytes() + ca.cert_pem.bytes()).decode()
    bundle = host({"ca.pem": both}, PIP_CERT=str(tmp_path / "ca.pem")).files[f"{FOLDER}/ca.pem"]
    assert ca.cert_pem.bytes() in bundle
    assert b"PRIVATE" not in bundle


def test_a_broken_file_is_named_without_being_quoted(host):
    with pytest.raises(SetupError, match="pip configuration") as error:
        host({".pip/pip.conf": "index-url = https://ci:hunter2@a.test"})
    assert "hunter2" not in error.value.message


async def test_a_default_index_at_a_private_address_is_open_to_sandboxes_only(host):
    guard, trusted = Guard([], Names({"pypi.org": ["10.0.0.1"]})), host({}).trusted
    assert await guard.admit("acme", Gate(), "pypi.org", 443, trusted)
    for port, also in ((443, ()), (22, trusted)):
        with pytest.raises(ToolError, match="TRUSTED_HOSTS"):
            await guard.admit("acme", Gate(), "pypi.org", port, also)


@settings(max_examples=100)
@given(st.lists(st.sampled_from([b"abc", b"a", b"b", b"c", b"ab", b"bc", b"-", b""])))
def test_a_secret_is_masked_wherever_the_chunks_fall(pieces):
    async def chunks():
        for piece in pieces:
            yield piece

    async def joined():
        return b"".join([chunk async for chunk in masked(chunks(), [b"abc"])])

    loop = asyncio.new_event_loop()
    assert loop.run_until_complete(joined()) == b"".join(pieces).replace(b"abc", b"xxx")
    loop.close()
