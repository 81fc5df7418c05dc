"""A service of its own, for what the operator sets and for killing the API."""

import json
import signal
import sys
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.policy.steps import approval, ask, decide, set_rules, verdict
from tests.stack import Stack, User, eventually, free_port, stop
from tests.web.sites import Answer
from toolbelt.errors import SetupError
from toolbelt.identity import Caller, Role
from toolbelt.store import approvals
from toolbelt_api.jwts import Verifier

ISSUER, AUDIENCE, SECRET = "https://issuer.test", "toolbelt", "a-shared-secret-of-at-least-32-bytes"
KEYS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("first", "second", "unlisted")}


def publish(site, *names):
    public = [
        jwt.algorithms.ECAlgorithm.to_jwk(KEYS[name].public_key(), True) | {"kid": name} for name in names
    ]
    site.routes["/jwks"] = Answer({"keys": public})


@pytest.fixture(scope="module")
def stack(docker_host, site, tmp_path_factory):
    policy_file = tmp_path_factory.mktemp("operator") / "policy.yaml"
    policy_file.write_text("rules: []")
    publish(site, "first")
    identity = {
        "jwt_issuer": ISSUER,
        "jwt_audience": AUDIENCE,
        "jwt_secret": SECRET,
        "jwt_refetch_seconds": 0,
    }
    with Stack(
        policy_file=policy_file, trusted_hosts="127.0.0.1", jwt_jwks_url=f"{site.url}/jwks", **identity
    ) as running:
        yield running


@pytest.fixture
def policy_file(stack):
    yield stack.settings["policy_file"]
    stack.settings["policy_file"].write_text("rules: []")


@pytest.fixture(scope="module")
def second_api(stack):
    port = free_port()
    first, _ = stack.api, stack.start_api(port, approval_ttl_seconds=0.3)
    stack.api = first
    return f"http://127.0.0.1:{port}"


def test_an_approval_survives_kills_before_and_after_it_is_granted_and_runs_once(stack):
    user = stack.user()
    set_rules(user, {"tool": "bash", "action": "ask"})
    asked = ask(user, "bash", {"command": "echo ran >> log"})
    stop(stack.api, signal.SIGKILL)
    stack.start_api()
    assert approval(user, asked)["status"] == "pending"

    stack.workers[0].send_signal(signal.SIGSTOP)
    assert decide(user, asked).status_code == 200
    stop(stack.api, signal.SIGKILL)
    stack.workers[0].send_signal(signal.SIGCONT)
    stack.start_api()
    assert decide(user, asked).status_code == 200
    assert user.wait(asked["execution_id"])["success"]
    assert user.result("file.read", path="log")["content"] == "ran\n"


def test_an_approval_that_was_committed_but_never_enqueued_still_runs(stack):
    user = stack.user()
    set_rules(user, {"action": "ask"})
    asked = ask(user, "echo", {"a": 1})
    database = stack.installation().database
    with database.transaction() as session:
        caller = Caller(user.key_id, user.organization_id, Role.ADMIN)
        approvals.decide(session, caller, asked["approval_id"], approvals.State.APPROVED, None)
    database.close()
    assert user.wait(asked["execution_id"])["result"] == {"a": 1}


def test_a_change_reaches_another_api_at_its_next_call(stack, second_api):
    user = stack.user()
    with User(second_api, user.key, user.organization_id, "user") as elsewhere:
        for action, status in [("deny", 403), ("allow", 200), ("deny", 403)]:
            set_rules(user, {"action": action})
            assert elsewhere.execute("echo").status_code == status


def test_an_approval_expires(stack, second_api):
    user = stack.user()
    set_rules(user, {"action": "ask"})
    with User(second_api, user.key, user.organization_id, "user") as impatient:
        asked = ask(impatient, "echo")
    eventually(lambda: approval(user, asked)["status"] == "expired")
    assert decide(user, asked).status_code == 409
    ended = user.wait(asked["execution_id"])
    assert (ended["status"], ended["error_code"]) == ("expired", "approval_expired")


def test_the_stricter_of_the_operator_and_the_organisation_wins(stack, site, policy_file):
    user = stack.user()
    set_rules(user, {"tool": "time.now", "action": "deny"}, {"action": "allow"})
    webhook = {"url": f"{site.url}/operator", "secret": "whsec_b3BlcmF0b3I="}
    policy_file.write_text(json.dumps({"rules": [{"action": "ask"}], "approval_webhook": webhook}))
    assert verdict(user, "time.now") == "deny"
    assert approval(user, ask(user, "echo"))["rule"] == {"action": "ask", "source": "operator"}
    eventually(lambda: site.seen_at("/operator"))


def test_an_invalid_file_stops_calls_and_new_processes(stack, policy_file):
    user = stack.user()
    policy_file.write_text("rules: [{tool: echo, acton: deny}]")
    starting = [
        stack.spawn([sys.executable, "-m", "toolbelt_api", "--port", str(free_port())]),
        stack.spawn([sys.executable, "-m", "toolbelt_workers"]),
    ]
    assert user.execute("echo").status_code == 503
    assert all(process.wait(90) != 0 for process in starting)
    assert "rule 1, field 'acton'" in stack.log()
    policy_file.write_text("rules: []")
    assert user.call("echo")["success"]


def token(key=SECRET, algorithm="HS256", kid=None, **changes):
    claims = {
        "iss": ISSUER,
        "aud": AUDIENCE,
        "exp": time.time() + 600,
        "sub": "ana",
        "organization_id": "org",
    }
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return jwt.encode(claims, key, algorithm, {"kid": kid} if kid else None)


def status(stack, bearer, path="/api/v1/executions", organization_id="org", user_id=None):
    with User(stack.url, bearer, organization_id, user_id) as client:
        return client.get(path).status_code


def test_a_jwt_gives_its_organisation_user_and_role(stack):
    assert status(stack, token()) == 200
    assert status(stack, token(), user_id="bo") == status(stack, token(), organization_id="other") == 403
    assert status(stack, token(), "/api/v1/policy") == 403
    assert status(stack, token(role="admin"), "/api/v1/policy") == 200


@pytest.mark.parametrize(
    "changes",
    [
        {"exp": 1},
        {"exp": None},
        {"nbf": 2**33},
        {"iss": "https://issuer"},
        {"aud": "other"},
        {"aud": None},
        {"sub": None},
        {"sub": ""},
        {"organization_id": None},
        {"organization_id": ["org"]},
        {"role": "operator"},
        {"key": "another-secret-of-at-least-32-bytes"},
        {"key": None, "algorithm": "none"},
        {"key": KEYS["unlisted"], "algorithm": "ES256", "kid": "first"},
        {"key": KEYS["unlisted"], "algorithm": "ES256", "kid": "unlisted"},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_a_faulty_jwt_is_refused(stack, changes):
    assert status(stack, token(**changes)) == 401


def test_the_providers_keys_are_cached_and_follow_a_rotation(stack, site):
    first, second = (token(KEYS[name], "ES256", name) for name in ("first", "second"))
    assert status(stack, first) == 200
    fetches = len(site.seen_at("/jwks"))
    assert (status(stack, first), len(site.seen_at("/jwks"))) == (200, fetches)
    publish(site, "second")
    assert (status(stack, second), status(stack, first)) == (200, 401)
    site.routes["/jwks"] = Answer(status=500)
    assert (status(stack, first), status(stack, second)) == (401, 200)


def test_jwts_are_refused_where_none_are_configured(service):
    assert status(service, token()) == status(service, "a.b.c") == 401


@pytest.mark.parametrize(("name", "value"), [("AUDIENCE", ""), ("ISSUER", ""), ("SECRET", "x" * 31)])
def test_weak_jwt_settings_are_refused(monkeypatch, name, value):
    for setting, text in ({"AUDIENCE": AUDIENCE, "ISSUER": ISSUER, "SECRET": SECRET} | {name: value}).items():
        monkeypatch.setenv(f"TOOLBELT_JWT_{setting}", text)
    with pytest.raises(SetupError, match=f"TOOLBELT_JWT_{name}"):
        Verifier(None)
