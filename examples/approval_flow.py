"""An agent's `rm` waits for a person: `python approval_flow.py`.

It needs the operator key, which is the default beside a local server. It uses an organisation of its own, so
your policy is left as it is.
"""

from toolbelt import Client
from toolbelt.client import ApprovalRequired

with Client(organization_id="approval-example") as admin:
    admin.set_policy({"rules": [{"command": "rm *", "action": "ask"}]})
    key = admin.create_key("agent", name="approval example")

    with Client(admin.url, key.key, organization_id=key.organization_id) as agent:
        agent.write_file("notes.txt", "Keep me?")
        try:
            agent.bash("rm -v notes.txt")
        except ApprovalRequired as held:
            approval = admin.get_approval(held.approval_id)
            if input(f"{approval.user_id} asks for {approval.arguments!a}. Allow? [y/N] ").lower() == "y":
                admin.approve(approval.id)
            else:
                admin.deny(approval.id, "We still need the notes")
            ended = agent.wait(held.execution_id)
            print(ended.status, ended.error or ended.result["stdout"].strip())
        print("Files:", [entry.name for entry in agent.list_files()])

    admin.revoke_key(key.id)
