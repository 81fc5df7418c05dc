"""Every route of the app, tried with no key, each role, another user and another organisation.

Routes are discovered, and a new one is held to the strictest reading: admins only, and 404 for a
stranger. To open it wider, add it below. If it takes a new kind of id, make one in `Victim`.
"""

import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from tests.policy.steps import ask, set_rules
from toolbelt_api.app import create_app

PUBLIC = r"(GET|HEAD) /(healthz|readyz|openapi\.json|docs|docs/oauth2-redirect|console.*|)"
OPERATOR_ONLY = r"GET /metrics|GET /api/console/organizations"
ROLES = {
    "approver": r"\w+ /api/beta/approvals.*",
    "agent": r"\w+ /(mcp|api/(tools|executions|workspaces|uploads|artifacts|policy/check)(/.*)?)"
    r"|GET /v1/projects.*|POST /v1/projects/\S+/call",
}
EVERY_ROLE = r"\w+ /api/console/session"
MARK = "victim-mark"
SCRIPT = {"name": "script", "description": MARK, "runtime": "python", "source": "print(1)"}


class Victim:
    """A user with one of everything, each holding `MARK`."""

    def __init__(self, service):
        self.user = user = service.user(user_id="victim")
        code = f"import os; os.makedirs('outputs', exist_ok=True); open('outputs/f', 'w').write('{MARK}')"
        ran = user.execute("code_execution", {"language": "python", "code": code}, workspace_id="own").json()
        project = self._make("/v1/projects", name=MARK)
        tool = {
            "name": "tool",
            "description": MARK,
            "type": "http",
            "execute": {"url": "http://127.0.0.1:9/"},
        }
        self.ids = {
            "workspaces": "own",
            "files": "outputs/f",
            "artifacts": ran["result"]["artifacts"][0]["id"],
            "snapshots": self._make("/api/v1/workspaces/own/snapshots"),
            "uploads": user.post("/api/v1/uploads", files={"file": MARK.encode()}).json()["uploadId"],
            "keys": self._make("/api/v1/admin/keys", role="agent", name=MARK),
            "server-tools": self._make("/api/v1/admin/server-tools", **SCRIPT),
            "projects": project,
            "tools": self._make(f"/v1/projects/{project}/tools", **tool),
            "agents": self._make(f"/v1/projects/{project}/agents", name=MARK),
        }
        set_rules(user, {"tool": "echo", "action": "ask"}, {"tool": MARK, "action": "deny"})
        asked = ask(user, "echo", {"text": MARK})
        self.ids |= {"approvals": asked["approval_id"], "executions": asked["execution_id"]}

    def _make(self, path, **body):
        return self.user.post(path, json=body).raise_for_status().json()["id"]

    def url(self, path):
        return re.sub(r"([\w-]+)/\{[^}]+\}", lambda found: f"{found[1]}/{self.ids[found[1]]}", path)

    def body(self, path):
        """Valid, so that a 400 cannot stand in for a refusal."""
        bodies = {
            "/server-tools(/.*)?": SCRIPT | {"description": "changed"},
            "/projects/.*/tools": {"name": "new", "type": "http", "execute": {"url": "http://127.0.0.1:9/"}},
            r"/(agents|tools/\{.*\}|agents/\{.*\})": {"name": "changed"},
            "/call": {"input": {}},
            "/restore": {"snapshot_id": self.ids["snapshots"]},
            "/fork": {"workspace_id": "copy"},
        }
        return next((body for ending, body in bodies.items() if re.search(f"{ending}$", path)), {})


class Route:
    def __init__(self, method, path):
        self.method, self.path = method, path
        self.name = f"{method} {path.replace('/api/v1/', '/api/')}"

    def matches(self, pattern):
        return re.fullmatch(pattern, self.name) is not None

    def send(self, client, victim):
        body = None if self.method in ("GET", "HEAD") else victim.body(self.path)
        response = client.request(self.method, victim.url(self.path), json=body, timeout=30)
        response.note = f"{self.method} {self.path} gave {response.status_code}: {response.text[:100]}"
        return response


@pytest.fixture(scope="module")
async def routes(service):
    installation = service.installation()
    table = list(iter_route_contexts(create_app(installation).routes))
    await installation.aclose()
    found = [Route(method, route.path) for route in table for method in sorted(route.methods or ["GET"])]
    assert "POST /api/beta/approvals/{approval_id}/approve" in [route.name for route in found]
    return [route for route in found if not route.matches(PUBLIC)]


@pytest.fixture(scope="module")
def victim(service):
    return Victim(service)


def belongings(routes, victim):
    """What the victim sees of each thing. Reading a file is itself a call, so listings of calls change."""
    changing = r".*/(events|executions|audit|workspaces|keys|workers|activity)|GET /mcp|" + OPERATOR_ONLY
    readable = [route for route in routes if route.method == "GET" and not route.matches(changing)]
    responses = [route.send(victim.user, victim) for route in readable]
    assert [response.note for response in responses if not response.is_success] == []
    keys = victim.user.get("/api/v1/admin/keys").json()["data"]
    return [response.text for response in responses], [key["id"] for key in keys if key["revoked_at"]]


@pytest.mark.parametrize("token", [None, "tb_unknown", "a.b.c"])
def test_no_route_answers_without_a_valid_key(service, routes, victim, token):
    headers = {"x-allternit-user-id": "victim", "x-allternit-organization-id": victim.user.organization_id}
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as client:
        responses = [route.send(client, victim) for route in routes]
    assert [response.note for response in responses if response.status_code != 401] == []


@pytest.mark.parametrize("role", ["agent", "approver", "admin"])
def test_each_role_is_refused_exactly_where_it_has_no_business(service, routes, victim, role):
    client, faults = service.user(role), []
    for route in routes:
        granted = route.matches(ROLES.get(role, ".*")) or route.matches(EVERY_ROLE)
        response = route.send(client, victim)
        refused = response.status_code == 403
        if refused == (granted and not route.matches(OPERATOR_ONLY)) or response.is_server_error:
            faults.append(response.note)
    assert faults == []


def test_no_route_accepts_a_header_that_contradicts_the_key(service, routes, victim):
    stranger = service.user()
    stranger.headers["x-allternit-organization-id"] = victim.user.organization_id
    bound = victim.user.post("/api/v1/admin/keys", json={"role": "admin", "user_id": "other"}).json()["key"]
    impostor = service.user(organization_id=victim.user.organization_id, user_id="victim")
    impostor.headers["authorization"] = f"Bearer {bound}"
    responses = [route.send(client, victim) for route in routes for client in (stranger, impostor)]
    assert [response.note for response in responses if response.status_code != 403] == []


@pytest.mark.parametrize("stranger", ["another organisation", "another user", "another project"])
def test_a_stranger_neither_sees_nor_changes_anything(service, routes, victim, stranger):
    before, tried = belongings(routes, victim), routes
    if stranger == "another organisation":
        client = service.user(user_id="victim")
    elif stranger == "another user":
        client = service.user("agent", victim.user.organization_id, "other")
        tried = [route for route in routes if not route.matches(r"GET /api/tools|\w+ /v1/projects.*")]
    else:
        project_id = victim.user.post("/v1/projects", json={"name": "other"}).json()["id"]
        client = service.user("agent", victim.user.organization_id, "other", project_id=project_id)
        before, tried = belongings(routes, victim), [r for r in routes if r.matches(r"\w+ /v1/projects.*")]

    faults = []
    for route in tried:
        response = route.send(client, victim)
        # A workspace's name is the caller's own to use, unlike an id.
        names_an_id = "{" in re.sub(r"workspaces/\{[^}]+\}|files/\{[^}]+\}", "", route.path)
        leaked = MARK in response.text or (response.is_success and victim.ids["executions"] in response.text)
        if leaked or response.is_server_error or (names_an_id and response.status_code not in (403, 404)):
            faults.append(response.note)
    assert faults == []
    restored = client.post("/api/v1/workspaces/own/restore", json={"snapshot_id": victim.ids["snapshots"]})
    assert restored.status_code == 404 or restored.json()["success"] is False
    assert belongings(routes, victim) == before
