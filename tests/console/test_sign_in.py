"""The cookie, its CSRF token and the console's headers, over plain HTTP."""

import sqlite3
import time

import httpx
import jwt
import pytest

from tests.stack import Stack, eventually, free_port
from toolbelt.store.console import MAX_SIGN_INS_PER_KEY

SESSION = "/api/v1/console/session"
JWT = {"jwt_secret": "s" * 32, "jwt_issuer": "issuer", "jwt_audience": "toolbelt"}


@pytest.fixture(scope="module")
def stack():
    with Stack(workers=0, **JWT) as started:
        yield started


@pytest.fixture(scope="module")
def other_api(stack):
    stack.start_api(port := free_port(), console_session_seconds=1)
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def send(stack):
    """Sends the given headers, and no cookie of its own."""
    with httpx.Client(base_url=stack.url, trust_env=False) as client:

        def request(headers, path="/api/v1/executions", method="GET", **more):
            client.cookies.clear()
            return client.request(method, path, headers=headers, **more)

        yield request


def sign_in(user, url=""):
    """The headers that the console then sends."""
    response = user.post(url + SESSION).raise_for_status()
    user.cookies.clear()
    cookie = response.headers["set-cookie"].partition(";")[0]
    return {"cookie": cookie, "x-csrf-token": response.json()["csrf_token"], "x-allternit-user-id": "user"}


def test_the_cookie_is_closed_to_scripts_and_other_sites_and_holds_no_key(stack):
    user = stack.user()
    response = user.post(SESSION)
    cookie, *attributes = response.headers["set-cookie"].split("; ")
    assert set(attributes) == {"HttpOnly", "Max-Age=43200", "Path=/", "SameSite=strict"}
    assert user.key not in cookie + response.text
    with sqlite3.connect(stack.folder / "data/toolbelt.db") as database:
        assert cookie.partition("=")[2] not in "".join(database.iterdump())


@pytest.mark.parametrize("headers", [{"origin": "https://toolbelt.example"}, {"x-forwarded-proto": "https"}])
def test_the_cookie_is_secure_behind_https(stack, headers):
    assert "Secure" in stack.user().post(SESSION, headers=headers).headers["set-cookie"].split("; ")


def test_every_request_needs_the_cookie_and_its_own_token(stack, send):
    user = stack.user()
    ours, theirs = sign_in(user), sign_in(stack.user())
    faulty = [{name: ours[name] for name in ours if name != absent} for absent in ("cookie", "x-csrf-token")]
    faulty += [ours | {"x-csrf-token": token} for token in (theirs["x-csrf-token"], "", b"\xff")]
    for headers in faulty:
        assert send(headers).status_code == 401
        assert send(headers, "/api/v1/tools/execute", "POST", json={"tool": "echo"}).status_code == 401
    assert user.get("/api/v1/executions").json()["data"] == []
    assert send(ours, "/api/v1/tools/execute", "POST", json={"tool": "echo"}).json()["success"]


def test_a_cookie_has_the_role_organisation_and_user_of_its_key(stack, send):
    admin = stack.user()
    key = admin.post("/api/v1/admin/keys", json={"role": "agent", "user_id": "user"}).json()["key"]
    admin.headers["authorization"] = f"Bearer {key}"
    headers = sign_in(admin)
    assert send(headers).status_code == 200
    assert send(headers, "/api/v1/beta/approvals").status_code == 403
    assert send(headers | {"x-allternit-user-id": "other"}).status_code == 403
    assert send(headers | {"x-allternit-organization-id": "other"}).status_code == 403


def test_a_cookie_works_on_every_process_until_sign_out_or_revocation(stack, other_api, send):
    user = stack.user()
    first, second, elsewhere = sign_in(user), sign_in(user), f"{other_api}/api/v1/executions"
    assert send(first, elsewhere).status_code == 200
    assert "Max-Age=0" in send(first, SESSION, "DELETE").headers["set-cookie"]
    assert [send(headers, elsewhere).status_code for headers in (first, second)] == [401, 200]
    user.delete(f"/api/v1/admin/keys/{user.key_id}")
    assert send(second, elsewhere).status_code == 401


def test_a_cookie_expires_on_the_server(stack, other_api, send):
    headers = sign_in(stack.user(), other_api)
    eventually(lambda: send(headers).status_code == 401, 5)


def test_only_a_key_signs_in(stack, send):
    claims = {"iss": "issuer", "aud": "toolbelt", "sub": "user", "organization_id": "org"}
    token = jwt.encode(claims | {"exp": time.time() + 60}, JWT["jwt_secret"])
    for headers in (sign_in(stack.user()), {"authorization": f"Bearer {token}"}):
        assert send(headers).status_code == 200
        assert send(headers, SESSION, "POST").status_code == 403


def test_one_sign_in_past_the_limit_ends_the_oldest(stack, send):
    user = stack.user()
    oldest, second, *_ = [sign_in(user) for _ in range(MAX_SIGN_INS_PER_KEY + 1)]
    assert [send(headers).status_code for headers in (oldest, second)] == [401, 200]


def test_the_page_is_served_under_a_strict_policy_and_revalidated(send):
    page = send({}, "/", follow_redirects=True)
    assert page.url.path == "/console" == send({}, "/console/", follow_redirects=True).url.path
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert send({"if-none-match": page.headers["etag"]}, "/console").status_code == 304
    assert send({}, "/console/auth.py").status_code == 404
