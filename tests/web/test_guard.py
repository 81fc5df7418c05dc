"""The guard's decision. Nothing here connects."""

from ipaddress import IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.web.sites import Denying, Names
from toolbelt.egress.guard import Guard
from toolbelt.egress.hosts import canonical, host_of, is_public
from toolbelt.errors import InvalidArguments, PolicyDenied, SetupError, ToolError
from toolbelt.tools.call import Gate

NAMES = {"wiki.corp": ["10.0.0.5"], "mixed.test": ["10.0.0.5", "8.8.8.8"], "evilcorp": ["10.0.0.5"]}


async def allows(host, trusted=(), port=443, organization="acme"):
    try:
        await Guard(trusted, Names(NAMES)).admit(organization, Gate(), host, port)
    except ToolError as error:
        assert error.code == "egress_blocked"
        return False
    return True


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "127.1", "0x7f.1", "2130706433", "017700000001", "0", "127.0.0.1."),
        *("10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1", "168.63.129.16"),
        *("192.0.0.192", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
        *("[::1]", "::", "fe80::1", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff02::1", "2001::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::", "wiki.corp"),
    ],
)
async def test_what_is_not_public_is_refused(host):
    assert not await allows(host)


@pytest.mark.parametrize("host", ["8.8.8.8", "[2606:4700::1111]", "::ffff:8.8.8.8", "64:ff9b::808:808"])
async def test_public_addresses_pass(host):
    assert await allows(host)


@settings(max_examples=200)
@given(st.ip_addresses(v=4))
def test_an_address_is_judged_the_same_in_every_spelling(address):
    number = int(address)
    assert {canonical(host) for host in (str(number), hex(number), f"[::ffff:{address}]")} == {str(address)}
    for wrapped in (0x64FF9B << 96 | number, 0x2002 << 112 | number << 80):
        assert is_public(IPv6Address(wrapped)) == is_public(address)


async def test_only_the_public_addresses_of_a_name_are_used():
    to = await Guard([], Names(NAMES)).admit("acme", Gate(), "mixed.test", 80)
    assert [str(address) for address in to.addresses] == ["8.8.8.8"]


@pytest.mark.parametrize(
    ("entry", "host", "allowed"),
    [
        ("Wiki.Corp.", "WIKI.corp", True),
        ("wiki.corp", "10.0.0.5", False),
        ("*.corp", "wiki.corp", True),
        ("*.corp", "evilcorp", False),
        ("10.0.0.0/24", "wiki.corp", True),
        ("10.0.0.0/24:443", "10.0.0.9", True),
        ("10.0.0.0/24", "10.0.1.9", False),
        ("10.0.0.5:80", "10.0.0.5", False),
        ("acme@wiki.corp:443", "wiki.corp", True),
        ("other@wiki.corp", "wiki.corp", False),
        ("[fd00::1]:443", "fd00::1", True),
        ("fd00::/8", "[fd00::1]", True),
        ("::1", "127.0.0.1", False),
    ],
)
async def test_a_trusted_entry_covers_what_it_says(entry, host, allowed):
    assert await allows(host, [entry]) == allowed


@pytest.mark.parametrize("entry", ["http://wiki.corp", "10.0.0.0/99", "*", "acme@", "wiki corp"])
def test_a_mistyped_trusted_entry_is_named(entry):
    with pytest.raises(SetupError, match="TOOLBELT_TRUSTED_HOSTS has"):
        Guard([entry])


async def test_a_refusal_names_the_host_and_the_setting_but_not_the_address():
    with pytest.raises(ToolError, match=r"wiki\.corp:8080 to TOOLBELT_TRUSTED_HOSTS") as refusal:
        await Guard([], Names(NAMES)).admit("acme", Gate(), "wiki.corp", 8080)
    assert "10.0.0.5" not in refusal.value.message


async def test_policy_sees_the_name_before_any_look_up_and_then_its_addresses():
    guard = Guard([], names := Names(NAMES))
    with pytest.raises(PolicyDenied):
        await guard.admit("acme", Denying("mixed.test"), "MIXED.test.", 80)
    assert names.asked == []
    with pytest.raises(PolicyDenied):
        await guard.admit("acme", Denying("8.8.8.8"), "mixed.test", 80)


@settings(max_examples=300)
@given(st.sampled_from(["", "http://", "https://u:p@"]), st.text("ax1n-.:@[]/\\%#? ü\0", max_size=12))
def test_any_url_gives_an_ascii_host_or_a_clear_error(start, rest):
    try:
        assert host_of(start + rest).isascii()
    except InvalidArguments as error:
        assert "URL" in error.message
