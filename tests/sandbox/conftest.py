import secrets
from contextlib import AsyncExitStack

import pytest

from tests.sandbox.driver import Driver
from toolbelt.sandbox import engine
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.settings import SandboxSettings


@pytest.fixture(scope="session")
def containers(docker_host):
    return Containers(engine.connect(), f"test-{secrets.token_hex(6)}", "worker")


@pytest.fixture(scope="session")
async def shared(containers):
    async with Driver.open(containers) as driver:
        yield driver


@pytest.fixture
async def box(shared):
    """A workspace that other tests use too, with a new shell."""
    await shared.bash("rm -rf /workspace/*", restart=True)
    return shared


@pytest.fixture
async def new_box(containers):
    """Makes workspaces of the test's own, with other settings."""
    async with AsyncExitStack() as stack:

        async def make(**settings):
            limited = Containers(
                containers.client, containers.installation_id, None, SandboxSettings(**settings)
            )
            return await stack.enter_async_context(Driver.open(limited))

        yield make
