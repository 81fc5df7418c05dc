"""Calls that the API answers itself."""

import asyncio

import pytest

from toolbelt.gateway import Gateway
from toolbelt.identity import Caller, Role
from toolbelt.request import ExecuteRequest
from toolbelt.tools.definition import Arguments, Place, Tool

CALLER = Caller("key", "organization", Role.AGENT, "user")


class Paused(Tool):
    id, arguments = "paused", Arguments

    def __init__(self):
        self.started, self.resume = asyncio.Event(), asyncio.Event()

    def place(self, arguments):
        return Place.API

    async def run(self, arguments, call):
        self.started.set()
        await self.resume.wait()
        return "done"

    def call(self, installation):
        gateway, request = installation.part(Gateway), ExecuteRequest(tool=self.id)
        return asyncio.create_task(gateway.execute(CALLER, request, self, idempotency_key="k"))


async def test_a_call_ends_although_its_caller_has_left(installation):
    tool = Paused()
    first = tool.call(installation)
    await tool.started.wait()
    first.cancel()
    await asyncio.wait([first])
    tool.resume.set()
    async with asyncio.timeout(10):
        assert (await tool.call(installation)).output == "done"


@pytest.mark.parametrize("installation", ["postgresql"], indirect=True)
async def test_a_call_keeps_its_result_through_an_outage_of_the_database(installation, postgres):
    tool = Paused()
    call = tool.call(installation)
    await tool.started.wait()
    postgres.stop()
    try:
        tool.resume.set()
        await asyncio.wait([call], timeout=0.3)
    finally:
        postgres.start()
    assert (await call).output == "done"
