import re
import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing

import redis

from tests.registry.project import Project
from tests.stack import Stack
from toolbelt.credentials import Cipher
from toolbelt.store.rotation import ENCRYPTED_COLUMNS

SCRIPTS = "/api/v1/admin/server-tools"


def test_a_planted_secret_is_in_no_reply_row_message_or_log(service, project, upstream):
    mark = secrets.token_hex(8)
    headers = {"Authorization": f"Bearer header-{mark}", "X-User": "{{context:token}}"}
    context = {"tool_context": {"token": f"context-{mark}"}}
    admin, replies = project.admin, []
    admin.event_hooks["response"] = [
        lambda reply: replies.append(reply.read() + repr(reply.headers).encode())
    ]
    admin.headers["Idempotency-Key"] = "replayed"
    tools = [project.http("echoes", execute={"headers": headers})]
    del admin.headers["Idempotency-Key"]
    tools.append(project.http("refuses", "/?status=401", {"headers": headers}))
    slices = {"substr": [{"var": "output.headers.authorization"}, 10]}
    tools.append(project.http("slices", execute={"headers": headers}, output_mapping=slices))
    for name, path in (("wiki", "/mcp"), ("legacy", "/sse"), ("locked", "/?status=401"), ("wrong", "/")):
        project.mcp(name, path, {"headers": headers})
    for name, source in (("prints", "env"), ("crashes", "env >&2; exit 1")):
        admin.post(
            SCRIPTS, json={"name": name, "runtime": "bash", "source": source, "env": {"K": f"env-{mark}"}}
        )
    admin.post(f"{project.path}/tools", json={"name": "bad", "execute": {"url": "x", "headers": headers}})
    admin.post(f"{project.path}/tools", json={"name": "bad", "execute": {"headers": {"A": f"{mark}\n."}}})

    with redis.Redis(port=service.redis_port) as store, store.monitor() as monitor:
        for tool in tools:
            project.call(tool, **context)
        names = ["echoes", "refuses", "wiki_whoami", "wiki_fail", "legacy_whoami", "legacy_fail"]
        for name in [*names, "locked_x", "wrong_x", "prints", "crashes"]:
            execution_id = admin.submit(name, project_id=project.id, **context)
            admin.get(f"/api/v1/executions/{execution_id}/events")
        project.found("anything", **context)
        project.rules({"tool": "echoes", "action": "ask"})
        approval = f"/api/v1/beta/approvals/{project.call(tools[0], **context).json()['approval_id']}"
        admin.get(approval)
        admin.post(f"{approval}/deny", json={"reason": "no"})
        store.echo("done")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO done"))
    for path in (f"{project.path}/tools", SCRIPTS, "/api/v1/executions", "/api/v1/admin/audit"):
        assert admin.get(path).status_code == 200

    assert (
        upstream.requests[0]["headers"]["x-user"]
        == upstream.calls[0]["headers"]["x-user"]
        == f"context-{mark}"
    )
    assert b"K=[secret]" in b"".join(replies)
    assert [reply for reply in replies if mark.encode() in reply] == []
    assert commands
    assert mark not in "".join(commands) + service.log()
    files = [path for path in service.settings["data_dir"].iterdir() if path.is_file()]
    assert [path for path in files if mark.encode() in path.read_bytes()] == []
    with closing(sqlite3.connect(service.settings["data_dir"] / "toolbelt.db")) as database:
        query = "SELECT DISTINCT context FROM executions WHERE organization_id = ?"
        assert database.execute(query, [admin.organization_id]).fetchall() == [(None,)]


def test_after_rotation_no_secret_needs_the_old_key():
    old, new = "the-old-encryption-key", "the-new-encryption-key"
    with Stack(workers=0, secret_keys=old) as stack:
        project = Project(stack.user(), "http://127.0.0.1:1")
        project.http(execute={"headers": {"X-Key": "header"}})
        project.admin.post(SCRIPTS, json={"name": "s", "runtime": "bash", "source": ":", "env": {"K": "v"}})
        webhook = {"url": "http://127.0.0.1:1", "secret": "whsec_" + "A" * 32}
        project.admin.put("/api/v1/policy", json={"rules": [], "approval_webhook": webhook})
        project.admin.submit("probe", project_id=project.id, tool_context={"k": "context"})

        command = [sys.executable, "-m", "toolbelt", "rotate-keys"]
        subprocess.run(command, env=stack.environment(secret_keys=f"{new},{old}"), check=True)
        with closing(sqlite3.connect(stack.settings["data_dir"] / "toolbelt.db")) as database:
            tokens = re.findall(r"gAAAAA[\w=-]+", "\n".join(database.iterdump()))
    plain = [Cipher([new]).decrypt(token) for token in tokens]
    assert len(plain) == len(ENCRYPTED_COLUMNS)
    assert '{"X-Key": "header"}' in plain
