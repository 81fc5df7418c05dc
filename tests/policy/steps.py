"""What the policy tests do again and again."""

DENIED = {"error": "Tool execution denied by permission policy"}


def set_rules(admin, *rules, **more):
    response = admin.put("/api/v1/policy", json={"rules": list(rules), **more})
    assert response.status_code == 200, response.text


def verdict(user, tool, **args):
    response = user.post("/api/v1/policy/check", json={"tool": tool, "args": args})
    assert response.status_code == 200, response.text
    return response.json()["action"]


def ask(user, tool, args=None, **body):
    response = user.execute(tool, args, **body)
    assert response.status_code == 202, response.text
    return response.json()


def decide(approver, asked, decision="approve", **body):
    return approver.post(f"/api/v1/beta/approvals/{asked['approval_id']}/{decision}", json=body or None)


def approved(admin, asked):
    """The execution, once it has been approved and has ended."""
    assert decide(admin, asked).status_code == 200
    return admin.wait(asked["execution_id"])


def approval(approver, asked):
    return approver.get(f"/api/v1/beta/approvals/{asked['approval_id']}").json()
