"""Runs schemathesis against a service of its own, which can connect to nothing.

It has no worker, its operator's policy denies every host, and the hooks aim every URL at loopback.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.registry.project import Project
from tests.stack import Stack

NOWHERE = "http://127.0.0.1:1"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
RULES = [{"networkHost": "*", "action": "deny"}] + [
    {"capability": capability, "action": "deny"} for capability in ("execute", "read", "write", "network")
]


def check(specification, *options, **run):
    """`specification` is a file, or None for the service's own."""
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.json")
        policy.write_text(json.dumps({"rules": RULES}))
        with Stack(workers=0, policy_file=policy) as stack:
            admin = stack.operator()
            project = Project(admin, NOWHERE)
            tool = project.http()
            known = {"project_id": project.id, "tool_id": tool["id"], "agent_id": project.agent(tool)["id"]}
            command = [sys.executable, "-m", "schemathesis.cli", "run"]
            command += [specification or f"{stack.url}/openapi.json", "--url", stack.url, "--checks", CHECKS]
            command += ["--seed", "1", "--generation-database", "none", "--suppress-health-check", "all"]
            command += ["-H", f"Authorization: Bearer {admin.key}", "-H", "x-allternit-user-id: user"]
            environment = {
                "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("conformance_hooks.py")),
                "KNOWN_IDS": json.dumps(known),
                "NOWHERE": NOWHERE,
            }
            return subprocess.run([*command, *options], cwd=folder, env=os.environ | environment, **run)
