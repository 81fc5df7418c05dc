"""The registry's SQL, on both databases."""

import asyncio

import pytest

from toolbelt.errors import BadRequest, Conflict
from toolbelt.identity import Caller, Role
from toolbelt.store import registry, replays, rotation
from toolbelt.store.registry import tools

ADMIN = Caller("key", "org", Role.ADMIN)


def draft(name):
    return tools.Definition.new(name, {"description": "\0"}, "sealed")


async def test_a_project_from_its_first_tool_to_its_last(installation, monkeypatch):
    database = installation.database
    project_id = (await database.run(registry.projects.create, ADMIN, "shop")).id
    twins = [database.run(tools.create, ADMIN, project_id, "http", draft("same")) for _ in range(4)]
    outcomes = await asyncio.gather(*twins, return_exceptions=True)
    [first] = [outcome for outcome in outcomes if not isinstance(outcome, BadRequest)]
    second = await database.run(tools.create, ADMIN, project_id, "mcp", draft("other"))

    page, cursor = await database.read(tools.listing, ADMIN, project_id, None, 1)
    rest, end = await database.read(tools.listing, ADMIN, project_id, cursor, 1)
    assert ([row.id for row in page + rest], end) == ([first.id, second.id], None)
    kept, new = await database.read(tools.changes, "org", project_id, {first.fingerprint, "gone"})
    assert (kept, [row.id for row in new]) == ([first.fingerprint], [second.id])

    for _ in range(2):
        await database.run(tools.activate, "user", second.id, "a")
        await database.run(tools.remember_actions, second.id, {"short": "a.b"})
    assert await database.peek(tools.activations, "user", project_id) == {(second.id, "a")}
    assert await database.peek(tools.actions_named, "short", project_id) == [(second.id, "a.b")]

    for column in rotation.ENCRYPTED_COLUMNS[:-1]:
        values = await database.read(rotation.sealed_values, column)
        await database.run(rotation.replace, column, values, str.upper)
    assert (await database.read(tools.get, ADMIN, project_id, first.id)).secrets == "SEALED"

    monkeypatch.setattr(tools, "MAX_TOOLS_PER_PROJECT", 2)
    with pytest.raises(BadRequest, match="limit is 2 tools"):
        await database.run(tools.create, ADMIN, project_id, "http", draft("third"))
    monkeypatch.setattr(registry.scripts, "MAX_SCRIPTS", 1)
    await database.run(registry.scripts.create, ADMIN, draft("first"))
    with pytest.raises(BadRequest, match="limit is 1 server-side"):
        await database.run(registry.scripts.create, ADMIN, draft("second"))

    agent = await database.run(registry.agents.create, ADMIN, project_id, "a", [second.id, second.id])
    monkeypatch.setattr(registry.agents, "MAX_AGENTS", 1)
    with pytest.raises(BadRequest, match="limit is 1 agents"):
        await database.run(registry.agents.create, ADMIN, project_id, "b", [])
    monkeypatch.setattr(registry.projects, "MAX_PROJECTS", 1)
    with pytest.raises(BadRequest, match="limit is 1 projects"):
        await database.run(registry.projects.create, ADMIN, "another")
    with pytest.raises(Conflict):
        await database.run(tools.delete, ADMIN, project_id, second.id)
    await database.run(registry.agents.delete, ADMIN, project_id, agent.row.id)
    await database.run(tools.delete, ADMIN, project_id, second.id)
    assert await database.peek(tools.activations, "user", project_id) == set()


async def test_a_replay_lasts_until_it_expires(installation, monkeypatch):
    async def once(key, reply):
        return await installation.database.run(replays.once, "org", key, "digest", lambda _: reply)

    assert [await once("kept", "first"), await once("kept", "second")] == ["first", "first"]
    monkeypatch.setattr(replays, "KEPT_SECONDS", -1)
    assert [await once("brief", "first"), await once("brief", "second")] == ["first", "second"]
