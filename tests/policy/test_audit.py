import json

from tests.policy.steps import approved, ask, set_rules


def trail(admin, **query):
    response = admin.get("/api/v1/admin/audit", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def actions(admin, **query):
    return [(entry["action"], entry["target"]) for entry in trail(admin, **query)["data"]]


def test_the_trail_tells_who_did_what_in_pages_and_holds_no_secret(service, user):
    agent = service.user("agent", user.organization_id, "ana")
    rules = [{"tool": "time.now", "action": "deny"}, {"tool": "memory", "action": "ask"}]
    webhook = {"url": "http://127.0.0.1/hidden-path", "secret": "whsec_hiddenhidden"}
    set_rules(user, *rules, approval_webhook=webhook)
    agent.call("echo", password="hidden-argument")
    agent.execute("time.now")
    asked = ask(agent, "memory", {"operation": "list"})
    approved(user, asked)
    script = {"name": "s", "description": "d", "runtime": "python", "source": "1", "env": {"A": "hidden-env"}}
    script_id = user.post("/api/v1/admin/server-tools", json=script).json()["id"]
    user.delete(f"/api/v1/admin/keys/{agent.key_id}")

    assert actions(user) == [
        ("key.revoke", agent.key_id),
        ("server_tool.create", script_id),
        ("approval.approve", asked["approval_id"]),
        ("call", "memory"),
        ("call", "time.now"),
        ("call", "echo"),
        ("policy.update", "policy"),
        ("key.create", agent.key_id),
        ("key.create", user.key_id),
    ]
    entries = trail(user)["data"]
    held, denied = entries[3], entries[4]
    assert (held["key_id"], held["user_id"], held["details"]["rule"]) == (agent.key_id, "ana", rules[1])
    assert held["details"]["decided_by"] == {"key_id": user.key_id, "user_id": "user"}
    assert (denied["details"]["status"], denied["details"]["rule"]) == ("denied", rules[0])
    assert not any(secret in json.dumps(entries) for secret in ("hidden", agent.key, user.key))

    for limit in (1, 4):
        pages = [trail(user, limit=limit)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(trail(user, limit=limit, cursor=cursor))
        assert [entry for page in pages for entry in page["data"]] == entries

    assert len(actions(user, action="key")) == len(actions(user, user_id="ana")) == 3
    assert actions(user, status="denied") == actions(user, target="time.now") == [("call", "time.now")]
    assert actions(user, action="key.revoke", key_id=user.key_id) == [("key.revoke", agent.key_id)]
    assert actions(user, since="2020-01-01", until="2020-01-02") == []
    assert len(actions(user, since="2020-01-01")) == len(entries)
    assert user.get("/api/v1/admin/audit?usr=ana").status_code == 400


def test_a_denial_on_the_worker_is_recorded_with_its_rule(user):
    user.result("bash", command="ln -s priv link")
    rule = {"filePath": "priv", "action": "deny"}
    set_rules(user, rule)
    assert user.execute("file.read", {"path": "link"}).status_code == 403
    assert trail(user, status="denied")["data"][0]["details"]["rule"] == rule
