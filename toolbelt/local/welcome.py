"""Proves a new server with one real call, and says how to use it."""

import getpass
import json
import os
import shlex
from pathlib import Path

import httpx
from rich.console import Console

from toolbelt.errors import SetupError

FIRST_CALL = {"tool": "code_execution", "args": {"language": "python", "code": "print(6 * 7)"}}


def welcome(api: httpx.Client, operator_key: str, data_dir: Path, console: Console) -> None:
    url = str(api.base_url).rstrip("/")
    key_path = data_dir / "agent.key"
    key = _agent_key(api, operator_key, key_path)
    reply = api.post("/api/v1/tools/execute", json=FIRST_CALL, headers=_bearer(key))
    console.print(f"\ncode_execution: print(6 * 7) -> {_describe(reply)}")

    # A terminal is read by its user, but a log may be read by anyone.
    shown_key = key if console.is_terminal else f"<the contents of {key_path}>"
    mcp = {"type": "http", "url": f"{url}/mcp", "headers": _bearer(shown_key)}
    console.print(f"\nToolbelt is ready at {url}", style="bold green")
    console.print(f"""
Run a tool:

  curl {url}/api/v1/tools/execute -H "Authorization: Bearer $(cat {shlex.quote(str(key_path))})" \
-H 'Content-Type: application/json' -d {shlex.quote(json.dumps(FIRST_CALL))}

Give it to an MCP host:

  {json.dumps({"mcpServers": {"toolbelt": mcp}})}

Console:  {url}/console (sign in with {_operator_key_source(data_dir)})
API docs: {url}/docs

Ctrl-C stops it.""")


def _agent_key(api: httpx.Client, operator_key: str, path: Path) -> str:
    """Made once, and again only if it was revoked or the database replaced."""
    if path.exists():
        key = path.read_text().strip()
        if key and api.get("/api/v1/tools", headers=_bearer(key)).status_code != httpx.codes.UNAUTHORIZED:
            return key
    request = {"organization_id": "default", "role": "agent", "user_id": getpass.getuser()}
    reply = api.post("/api/v1/admin/keys", json=request, headers=_bearer(operator_key))
    if reply.is_error:
        raise SetupError(f"Could not make an agent key: {reply.text}")
    key = str(reply.json()["key"])
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key)
    return key


def _describe(reply: httpx.Response) -> str:
    """A policy may deny the call or hold it for approval, which is no reason to stop."""
    body = reply.json() if reply.is_success else {}
    if body.get("success") and body["result"].get("exit_code") == 0:
        return f"{body['result']['stdout'].strip()} ({reply.elapsed.total_seconds() * 1000:.0f} ms)"
    return f"no result (HTTP {reply.status_code}): {reply.text}"


def _operator_key_source(data_dir: Path) -> str:
    if os.environ.get("TOOLBELT_OPERATOR_KEY"):
        return "TOOLBELT_OPERATOR_KEY"
    return f"the key in {data_dir / 'operator.key'}"


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}
