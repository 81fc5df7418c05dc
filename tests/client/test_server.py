import getpass
import json

import pytest

from tests.web.sites import Answer, Site
from toolbelt import Client
from toolbelt.client.server import find_server
from toolbelt.errors import SetupError


@pytest.fixture
def local(tmp_path):
    with Site() as site:
        site.routes["/api/v1/tools"] = Answer({"tools": []})
        (folder := tmp_path / "data").mkdir()
        (folder / "server.json").write_text(json.dumps({"url": site.url}))
        (folder / "operator.key").write_text("local-operator\n")
        (folder / "agent.key").write_text("local-agent")
        yield site


def test_the_default_is_the_local_server_as_the_login_name_past_any_proxy(local, monkeypatch):
    with Site() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        with Client() as client:
            client.list_tools()
    assert not proxy.seen
    assert local.seen[0].headers["authorization"] == "Bearer local-operator"
    assert local.seen[0].headers["x-allternit-user-id"] == getpass.getuser()
    assert find_server(local.url + "/", local_key="agent") == (local.url, "local-agent")


def test_the_local_key_goes_to_no_other_address(local, monkeypatch):
    monkeypatch.setenv("TOOLBELT_OPERATOR_KEY", "configured")
    assert find_server().key == "configured"
    for url in ("https://toolbelt.example", "http://127.0.0.1:1", local.url + "@toolbelt.example"):
        monkeypatch.setenv("TOOLBELT_URL", url)
        with pytest.raises(SetupError, match="Set TOOLBELT_API_KEY"):
            find_server()


def test_with_no_server_the_error_says_what_to_do():
    with pytest.raises(SetupError, match="toolbelt up"):
        Client()
    with pytest.raises(SetupError, match="http://"):
        Client("toolbelt.example:8013", "key")
    with pytest.raises(SetupError) as error:
        find_server("https://toolbelt.example", "se\ncret")
    assert "cret" not in error.value.message
