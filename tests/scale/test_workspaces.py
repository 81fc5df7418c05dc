"""The workspace routes, on the shared service."""

from concurrent.futures import ThreadPoolExecutor

import pytest

BASE = "/api/v1/workspaces"


def bash(user, command, workspace_id="default"):
    reply = user.execute("bash", {"command": command}, workspace_id=workspace_id).json()
    assert reply["success"], reply
    return reply["result"]["stdout"], reply.get("notice", "")


def snapshot(user):
    response = user.post(f"{BASE}/default/snapshots")
    assert response.status_code == 201, response.text
    return response.json()["id"]


def test_a_user_pages_through_their_own_workspaces(service, user):
    for name in ("b", "a", "ç d"):
        bash(user, "true", name)
    first = user.get(BASE, params={"limit": 2}).json()
    rest = user.get(BASE, params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert [each["id"] for each in first["data"] + rest["data"]] == ["a", "b", "ç d"]
    assert rest["next_cursor"] is None
    assert first["data"][0]["active"]

    for stranger in (service.user(organization_id=user.organization_id, user_id="other"), service.user()):
        assert stranger.get(BASE).json()["data"] == []
        assert stranger.delete(f"{BASE}/a").status_code == 404


def test_restoring_a_snapshot_brings_back_its_files_and_says_so_once(user):
    bash(user, "echo one > kept; x=1")
    snapshot_id = snapshot(user)
    assert bash(user, "echo two > kept; touch later; echo $x") == ("1\n", "")

    assert user.post(f"{BASE}/default/restore", json={"snapshot_id": snapshot_id}).status_code == 200
    stdout, notice = bash(user, "cat kept; ls; echo $x")
    assert stdout == "one\nkept\n\n"
    assert snapshot_id in notice
    assert bash(user, "true") == ("", "")


def test_a_deleted_or_foreign_snapshot_cannot_be_restored(user):
    bash(user, "touch file")
    bash(user, "true", "other")
    older, newer = snapshot(user), snapshot(user)
    assert [each["id"] for each in user.get(f"{BASE}/default/snapshots").json()["data"]] == [newer, older]
    assert user.post(f"{BASE}/other/restore", json={"snapshot_id": older}).status_code == 404

    assert user.delete(f"{BASE}/default/snapshots/{newer}").status_code == 204
    assert user.delete(f"{BASE}/default/snapshots/{newer}").status_code == 404
    assert user.post(f"{BASE}/default/restore", json={"snapshot_id": newer}).status_code == 404
    assert bash(user, "ls") == ("file\n", "")


def test_a_fork_has_the_files_and_memory_and_outlives_its_source(user):
    bash(user, "echo source > file")
    user.result("memory", operation="write", key="k", value="v")
    for _ in range(2):
        forked = user.post(
            f"{BASE}/default/fork", json={"workspace_id": "copy"}, headers={"idempotency-key": "k"}
        )
        assert (forked.status_code, forked.json()) == (201, {"id": "copy"})
    assert user.post(f"{BASE}/default/fork", json={"workspace_id": "copy"}).status_code == 409
    bash(user, "echo changed > file")
    assert user.delete(f"{BASE}/default").status_code == 204

    assert bash(user, "cat file", "copy") == ("source\n", "")
    read = user.execute("memory", {"operation": "read", "key": "k"}, workspace_id="copy").json()
    assert read["result"]["value"] == "v"


def test_deleting_a_workspace_removes_all_that_it_had(service, user):
    bash(user, "echo walrus > file; sleep 300 &")
    user.result("memory", operation="write", key="k", value="v")
    snapshot_id = snapshot(user)
    assert list(service.folder.rglob(snapshot_id))

    assert user.delete(f"{BASE}/default").status_code == 204
    assert user.delete(f"{BASE}/default").status_code == 404
    assert not list(service.folder.rglob(snapshot_id))
    assert user.get(BASE).json()["data"] == []
    assert user.result("memory", operation="read", key="k")["value"] is None
    assert bash(user, "ls; jobs") == ("", "")


def test_deleting_a_workspace_forgets_the_text_of_its_documents(user):
    bash(user, "echo walrus > notes.txt")
    user.result("document_to_markdown", path="notes.txt")
    assert user.result("web_search", query="walrus", mode="indexed")
    user.delete(f"{BASE}/default")
    assert user.result("web_search", query="walrus", mode="indexed") == []


def test_a_workspace_that_has_only_memory_can_be_deleted(user):
    user.result("memory", operation="write", key="k", value="v")
    assert user.delete(f"{BASE}/default").status_code == 204
    assert user.result("memory", operation="read", key="k")["value"] is None


def test_a_workspace_whose_save_is_missing_says_so_and_can_be_deleted(service, user):
    bash(user, "touch file")
    snapshot_id = snapshot(user)
    user.post(f"{BASE}/default/fork", json={"workspace_id": "copy"})
    next(service.folder.rglob(snapshot_id)).unlink()
    assert user.execute("bash", {"command": "ls"}, workspace_id="copy").json()["error_code"] == "save_missing"
    assert user.delete(f"{BASE}/copy").status_code == 204


def test_calls_and_deletes_at_once_all_end(user):
    bash(user, "true")
    with ThreadPoolExecutor(6) as pool:
        deletes = [pool.submit(user.delete, f"{BASE}/default") for _ in range(2)]
        calls = [pool.submit(user.call, "shell.exec", command="true") for _ in range(4)]
    assert {each.result().status_code for each in deletes} <= {204, 404}
    assert {each.result().get("error_code") for each in calls} <= {None, "sandbox_lost"}
    assert bash(user, "echo ok")[0] == "ok\n"


@pytest.mark.parametrize(("action", "status"), [("deny", 403), ("ask", 202)])
def test_policy_judges_deleting(user, action, status):
    bash(user, "touch file")
    user.put("/api/v1/policy", json={"rules": [{"tool": "workspace.delete", "action": action}]})
    response = user.delete(f"{BASE}/default")
    assert response.status_code == status
    assert bash(user, "ls")[0] == "file\n"
    if action == "ask":
        user.post(f"/api/v1/beta/approvals/{response.json()['approval_id']}/approve")
        assert user.wait(response.json()["execution_id"])["success"]
        assert user.get(BASE).json()["data"] == []


def test_the_operations_are_not_tools_that_a_model_can_call(user):
    assert user.call("workspace.delete")["error_code"] == "unknown_tool"


def test_only_the_operator_sees_where_workers_run(service, user):
    (shown,) = user.get("/api/v1/admin/workers").json()["data"]
    (whole,) = service.operator().get("/api/v1/admin/workers").json()["data"]
    assert (shown["state"], shown["host"], shown["pid"]) == ("ready", None, None)
    assert whole["pid"] == service.workers[-1].pid
    assert service.user("agent").get("/api/v1/admin/workers").status_code == 403
