from tests.stack import User, eventually


def test_a_key_is_shown_once_stored_hashed_and_revoked_promptly(service, user):
    agent = service.user("agent", user.organization_id)
    listed = user.get("/api/v1/admin/keys")
    assert {key["id"] for key in listed.json()["data"]} == {user.key_id, agent.key_id}
    assert agent.key not in listed.text
    assert not any(
        agent.key.encode() in file.read_bytes() for file in service.folder.glob("data/toolbelt.db*")
    )
    assert agent.call("echo")["success"]
    assert user.delete(f"/api/v1/admin/keys/{agent.key_id}").status_code == 204
    eventually(lambda: agent.execute("echo").status_code == 401, seconds=3)


def test_only_the_operator_makes_keys_for_another_organisation(service, user):
    grant = {"role": "admin", "organization_id": f"other-{user.organization_id}"}
    assert user.post("/api/v1/admin/keys", json=grant).status_code == 403
    assert service.operator().post("/api/v1/admin/keys", json=grant).status_code == 201
    assert user.post("/api/v1/admin/keys", json={"role": "operator"}).status_code == 400


def test_the_user_comes_from_the_header_or_the_key_and_they_must_agree(service, user):
    def status(key, user_id, **headers):
        with User(service.url, key, user.organization_id, user_id) as client:
            return client.post("/api/v1/tools/execute", json={"tool": "echo"}, headers=headers).status_code

    bound = user.post("/api/v1/admin/keys", json={"role": "agent", "user_id": "ana"}).json()["key"]
    assert [status(bound, name) for name in (None, "ana", "bo")] == [200, 200, 403]
    assert [status(user.key, name) for name in (None, "bo")] == [401, 200]
    assert status(user.key, "bo", **{"x-allternit-tenant-id": "other"}) == 403


def test_a_key_bound_to_a_project_cannot_make_one_that_reaches_further(service, user):
    ours, theirs = (user.post("/v1/projects", json={"name": name}).json()["id"] for name in "ab")
    bound = service.user("admin", user.organization_id, project_id=ours)
    statuses = [
        bound.post("/api/v1/admin/keys", json={"role": "admin", "project_id": project_id}).status_code
        for project_id in (None, theirs, ours)
    ]
    assert statuses == [403, 403, 201]
