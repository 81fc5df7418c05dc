import os
from types import SimpleNamespace

import pytest

from tests.web.sites import Denying, Names, Site
from toolbelt.egress.guard import Guard
from toolbelt.egress.guarded import GuardedFetch
from toolbelt.identity import Owner
from toolbelt.tools.call import Call
from toolbelt.tools.native import find_native


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("TAVILY", "PERPLEXITY", "BRAVE", "BING", "SEARXNG", "TOOLBELT_SEARCH")):
            monkeypatch.delenv(name)


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def names():
    return Names({"a.test": ["127.0.0.1"], "b.test": ["127.0.0.1"]})


@pytest.fixture
def gate():
    return Denying()


@pytest.fixture
async def backends(names):
    fetch = GuardedFetch(Guard(["127.0.0.1"], names))
    yield SimpleNamespace(fetch=fetch)
    await fetch.aclose()


@pytest.fixture
def call(backends, gate):
    return Call("id", Owner("acme", "ann"), backends, gate=gate)


@pytest.fixture
def run(call):
    async def run(name, **arguments):
        tool = find_native(name)
        return await call.perform(tool, tool.parse(arguments))

    return run
