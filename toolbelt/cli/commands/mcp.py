import os
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def mcp(
    url: Annotated[
        str | None, typer.Option(envvar="TOOLBELT_URL", help="The local server by default.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The end user, if the key is bound to none.")] = None,
    workspace: Annotated[str | None, typer.Option(help="A workspace's id.")] = None,
    project: Annotated[str | None, typer.Option(help="A project's id, for its registered tools.")] = None,
    agent: Annotated[str | None, typer.Option(help="An agent's id, for its bound tools.")] = None,
) -> None:
    """Serve the tools to an MCP host on stdin and stdout.

    The key is TOOLBELT_API_KEY, or else the local server's agent key.
    Each TOOLBELT_CONTEXT_<key> variable is a tool_context value.
    """
    import asyncio

    from toolbelt.client.server import find_server
    from toolbelt.registry.headers import CONTEXT_PREFIX
    from toolbelt.registry.mcp.bridge import bridge

    url, key = find_server(url, local_key="agent")
    headers = {"authorization": f"Bearer {key}"} | ({"x-allternit-user-id": user} if user else {})
    for name, value in os.environ.items():
        if name.startswith("TOOLBELT_CONTEXT_"):
            headers[CONTEXT_PREFIX + name.removeprefix("TOOLBELT_CONTEXT_")] = value.strip()
    query = {"workspace_id": workspace, "project_id": project, "agent_id": agent}
    asyncio.run(bridge(url, {name: value for name, value in query.items() if value}, headers))
