"""The egress guard's decision under a policy. Nothing here connects."""

import pytest

from toolbelt.egress.guard import Guard
from toolbelt.errors import PolicyDenied
from toolbelt.policy.engine import CONNECTION, RuleSet
from toolbelt.policy.gates import CallGate
from toolbelt.policy.rules import Rule

NAMES = {"good.test": ["192.0.2.1"], "bad.test": ["192.0.2.2", "2001:db8::2"]}


async def resolve(name):
    if name not in NAMES:
        raise OSError
    return NAMES[name]


async def admits(host, **actions):
    rules = [
        Rule(networkHost=pattern, action=action) for action, listed in actions.items() for pattern in listed
    ]
    gate = CallGate([RuleSet(rules)], CONNECTION, resolve)
    try:
        await Guard(["192.0.2.0/24", "2001:db8::/32"], resolve).admit("organization", gate, host, 443)
    except PolicyDenied:
        return False
    return True


@pytest.mark.parametrize("action", ["deny", "ask"])
async def test_a_refused_name_also_stops_its_bare_addresses(action):
    rules = {action: ["unresolvable.test", "bad.test"]}
    assert not any([await admits(host, **rules) for host in ("BAD.test.", "192.0.2.2", "[2001:db8:0::2]")])
    assert await admits("192.0.2.1", **rules)


async def test_a_refused_address_also_stops_the_names_that_resolve_to_it():
    assert not await admits("bad.test", deny=["192.0.2.2/31"])
    assert await admits("good.test", deny=["192.0.2.2/31"])


async def test_an_allowed_name_passes_whatever_its_address_but_lends_it_to_no_one():
    rules = {"allow": ["good.test"], "deny": ["*"]}
    assert await admits("good.test", **rules)
    assert not await admits("192.0.2.1", **rules)
