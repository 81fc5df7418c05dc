import pytest


@pytest.mark.parametrize("workspace_id", ["team/repo", ".."])
def test_no_workspace_is_made_that_its_routes_could_not_reach(user, workspace_id):
    user.result("file.exists", path="a")
    for response in (
        user.execute("file.exists", {"path": "a"}, workspace_id=workspace_id),
        user.post("/api/v1/workspaces/default/fork", json={"workspace_id": workspace_id}),
        user.put("/api/v1/workspaces/%2E%2E/files/a", content=b"a"),
    ):
        assert (response.status_code, "cannot hold '/'" in response.json()["error"]) == (400, True)
