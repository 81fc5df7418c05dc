def test_a_key_is_scoped_to_its_route_and_replays_a_deletion(user):
    user.headers["idempotency-key"] = "one"
    user.result("file.write", path="a", content="a")
    snapshots = [user.post("/api/v1/workspaces/default/snapshots") for _ in range(2)]
    assert [each.status_code for each in snapshots] == [201, 201]
    assert snapshots[0].json() == snapshots[1].json()
    assert [user.delete("/api/v1/workspaces/default").status_code for _ in range(2)] == [204, 204]
    assert user.delete("/api/v1/workspaces/default", headers={"idempotency-key": "two"}).status_code == 404
