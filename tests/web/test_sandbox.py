"""The usual clients, in a real sandbox, behind a mirror with its own CA and a password."""

import asyncio
import base64
import hashlib
import random
import secrets
import threading
from types import SimpleNamespace

import pytest
import trustme

from sandbox_images.runner.tunnel import MAX_CONNECTIONS
from tests.web import packages
from tests.web.sites import Answer, Denying, Names, Site, redirect
from toolbelt.egress.guard import Guard
from toolbelt.egress.mirrors import FOLDER, SandboxNetwork
from toolbelt.egress.proxy import connection_handler
from toolbelt.identity import Owner
from toolbelt.sandbox import engine
from toolbelt.sandbox.containers import Containers
from toolbelt.sandbox.runner import Command, Program
from toolbelt.sandbox.workspace import Workspace
from toolbelt.tools.call import Call

PASSWORD = "mirror-" + "password"
BASIC = base64.b64encode(f"ci:{PASSWORD}".encode()).decode()


def locked(routes, authorization):
    def guarded(answer):
        return lambda seen: answer if seen.headers["Authorization"] == authorization else Answer(status=401)

    return {path: guarded(answer) for path, answer in routes.items()}


@pytest.fixture(scope="module")
async def world(docker_host, tmp_path_factory):
    home, ca, gate = tmp_path_factory.mktemp("home"), trustme.CA(), Denying()
    names = Names({f"{name}.test": ["127.0.0.1"] for name in ("mirror", "secure", "plain", "private")})
    with (
        Site("mirror.test", ca=ca) as mirror,
        Site("localhost") as local,
        Site("secure.test", ca=ca) as secure,
        Site("plain.test") as plain,
        pytest.MonkeyPatch.context() as patch,
    ):
        names["localhost"] = ["127.0.0.1"]
        python = packages.python_package(mirror.url, "bypip") | packages.python_package(mirror.url, "byuv")
        mirror.routes |= locked(python, f"Basic {BASIC}")
        mirror.routes |= locked(packages.node_package(mirror.url, "tiny"), f"Bearer {PASSWORD}")
        mirror.routes |= locked(packages.crate(mirror.url), PASSWORD)
        local.routes |= packages.node_package(local.url, "@corp/tiny")

        ca.cert_pem.write_to_path(home / "ca.pem")
        (home / ".npmrc").write_text(
            f"registry={mirror.url}/npm/\n@corp:registry={local.url}/npm/\ncafile={home}/ca.pem\n"
            f"{mirror.url.removeprefix('https:')}/npm/:_authToken=${{NPM_TOKEN}}\n"
        )
        (home / ".cargo").mkdir()
        (home / ".cargo/config.toml").write_text(
            'source.crates-io.replace-with = "corp"\n'
            f'registries.corp.index = "sparse+{mirror.url}/cargo/index/"'
        )
        network = SandboxNetwork(
            {
                "HOME": str(home),
                "PIP_CONFIG_FILE": "/dev/null",
                "PIP_INDEX_URL": mirror.url.replace("//", f"//ci:{PASSWORD}@") + "/pypi/simple",
                "NPM_TOKEN": PASSWORD,
                "CARGO_REGISTRIES_CORP_TOKEN": PASSWORD,
            }
        )
        patch.setattr("toolbelt.sandbox.sandbox.sandbox_network", lambda: network)
        handler = connection_handler("acme", gate, Guard(["secure.test", "plain.test"], names), network)
        containers = Containers(engine.connect(), secrets.token_hex(8))
        workspace = Workspace(containers, volume := await containers.create_volume(), None, handler)
        yield SimpleNamespace(mirror=mirror, secure=secure, plain=plain, gate=gate, workspace=workspace)
        await workspace.close()
        await containers.remove_volume(volume)


@pytest.fixture
def call(world):
    world.gate.hosts.clear()
    return Call("id", Owner("acme", "ann"), None)


@pytest.fixture
def sh(world, call):
    async def sh(command, image="python"):
        result = await world.workspace.run(Command(command, image=image, persistent=False), call)
        return result.stdout + result.stderr

    return sh


async def test_pip_installs_from_the_mirror(sh):
    assert await sh("pip install -q bypip && python3 -m bypip") == "bypip works\n"


async def test_a_programs_dependencies_come_from_the_mirror(world, call):
    result = await world.workspace.execute(Program("python", "import byuv", dependencies=["byuv"]), call)
    assert result.stdout == "byuv works\n"


async def test_npm_installs_from_the_mirror_and_from_one_on_the_hosts_loopback(world, sh):
    output = await sh(
        "mkdir app && cd app && echo {} > package.json && npm install --silent tiny @corp/tiny && "
        """node -e 'require("tiny"); require("@corp/tiny")' && cat package-lock.json"""
    )
    assert output.startswith("js works\njs works\n")
    assert f"{world.mirror.url}/npm/tiny/" in output


async def test_cargo_builds_with_a_crate_from_the_mirror(sh):
    program = 'fn main() { println!("{}", tiny::N); }'
    command = (
        f"cargo new -q crab && cd crab && cargo add -q tiny && echo '{program}' > src/main.rs && cargo run -q"
    )
    assert await sh(command, "rust") == "42\n"


async def test_git_clones_over_https(world, sh, tmp_path):
    world.secure.routes |= packages.git_repository(tmp_path)
    assert await sh(f"git clone -q {world.secure.url}/repo.git && cat repo/README") == "cloned\n"


@pytest.mark.parametrize("which", ["secure", "plain"])
async def test_nodes_fetch_goes_through_the_proxy_in_a_program_and_in_the_shell(world, call, sh, which):
    site = getattr(world, which)
    site.routes["/greeting"] = Answer("hello")
    code = f'fetch("{site.url}/greeting").then((reply) => reply.text()).then(console.log)'
    result = await world.workspace.execute(Program("node", code), call)
    assert (result.stdout, result.stderr) == ("hello\n", "")
    assert await sh(f"node -e '{code}'") == "hello\n"


async def test_nodes_fetch_reaches_the_sandboxs_own_server_directly(sh):
    code = """const server = http.createServer((_, reply) => reply.end("own")).listen(0, async () => {
        console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
        process.exit();
    })"""
    assert await sh(f"node -e '{code}'") == "own\n"


@pytest.mark.parametrize("which", ["secure", "plain", "mirror"])
async def test_curl_carries_megabytes_both_ways_unchanged(world, sh, which):
    site, data = getattr(world, which), random.Random(0).randbytes(12 << 20)
    site.routes |= {"/down": Answer(data), "/up": lambda seen: Answer(hashlib.sha256(seen.body).hexdigest())}
    output = await sh(
        f"curl -sS {site.url}/down -o /tmp/d && curl -sS -T /tmp/d {site.url}/up && "
        f"curl -sS -T - {site.url}/up < /tmp/d"
    )
    assert output == hashlib.sha256(data).hexdigest() * 2


async def test_the_password_is_nowhere_in_the_sandbox_even_if_the_mirror_echoes_it(world, sh):
    def echo(seen):
        sent = str(seen.headers["Authorization"])
        return Answer({"sent": sent, "link": f"https://ci:{PASSWORD}@x"}, headers={"X-Sent": sent})

    world.mirror.routes["/pypi/echo"] = echo
    output = await sh(f"env; cat {FOLDER}/npmrc {FOLDER}/cargo/*; curl -si {world.mirror.url}/pypi/echo")
    assert world.mirror.seen[-1].headers["Authorization"] == f"Basic {BASIC}"
    assert "Basic xxx" in output
    assert PASSWORD not in output
    assert BASIC not in output


async def test_the_password_is_added_only_to_downloads(world, sh):
    url, start = world.mirror.url, len(world.mirror.seen)
    await sh(
        f"curl -s -X PUT {url}/npm/tiny; curl -s -d x {url}/pypi/; curl -s --path-as-is {url}/admin "
        f"{url}/pypi/../admin {url}/pypi/%2e%2e/admin '{url}/pypi/..;/admin' {url}/npm/-/npm/v1/tokens"
    )
    assert [seen.headers["Authorization"] for seen in world.mirror.seen[start:]] == [None] * 7


async def test_a_rejected_password_is_reported(world, sh):
    world.mirror.routes["/pypi/simple/old/"] = Answer(status=401)
    assert "refused this download with the password" in await sh(
        f"curl -s {world.mirror.url}/pypi/simple/old/"
    )


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_refusal_reaches_the_user_of_curl(sh, call, scheme):
    with Site("private.test") as private:
        output = await sh(f"curl -sSf {scheme}://private.test:{private.server_port}")
    assert "403" in output
    assert f"private.test:{private.server_port} to TOOLBELT_TRUSTED_HOSTS" in " ".join(call.notices)
    assert private.seen == []


async def test_policy_applies_to_mirrors_and_pip_says_so(world, sh):
    world.gate.hosts.add("mirror.test")
    assert "networkHost" in await sh("pip install --retries 1 other")


async def test_each_request_on_a_kept_connection_and_each_redirect_is_judged(world, sh):
    with Site("private.test") as private:
        world.plain.routes |= {"/ok": Answer("ok "), "/away": redirect(private.url)}
        output = await sh(f"curl -sL -H 'Host: private.test' {world.plain.url}/ok {world.plain.url}/away")
    assert output.startswith("ok Toolbelt blocked the connection to private.test")
    assert world.plain.seen[-1].headers["Host"].startswith("plain.test")
    assert private.seen == []


async def test_an_open_tunnel_is_cut_when_policy_changes(world, sh, call, monkeypatch):
    monkeypatch.setattr("toolbelt.egress.proxy.RECHECK_SECONDS", 0.05)
    finished = threading.Event()
    world.secure.routes["/hold"] = lambda seen: world.gate.hosts.add("secure.test") or finished.wait(30)
    await asyncio.wait_for(sh(f"curl -s {world.secure.url}/hold"), 20)
    finished.set()
    assert "permission policy" in " ".join(call.notices)


async def test_the_sandboxs_own_servers_are_reached_directly(sh):
    serve = "python3 -m http.server 8123 -b 127.0.0.1 >/dev/null 2>&1"
    ask = "timeout 30 sh -c 'until curl -s localhost:8123; do sleep .05; done'"
    assert "Directory listing" in await sh(f"{serve} & {ask}; kill $!")


async def test_many_short_connections_at_once_all_succeed(world, sh):
    world.plain.routes["/ok"] = Answer(".", hang_up=True)
    at_once = f"-Z --parallel-immediate --parallel-max {MAX_CONNECTIONS} -H 'Connection: close'"
    assert await sh(f"curl --no-progress-meter {at_once} '{world.plain.url}/ok?[1-300]'") == "." * 300


async def test_connections_past_the_limit_are_told_so_and_free_their_places(world, call):
    program = f"""
import socket, time
def ask():
    connection = socket.create_connection(("127.0.0.1", 3128))
    connection.sendall(b"CONNECT plain.test:{world.plain.server_port} HTTP/1.1\\r\\n\\r\\n")
    return connection, connection.recv(99).split()[1].decode()
held = [ask() for _ in range({MAX_CONNECTIONS + 1})]
print(held[-2][1], held[-1][1])
held.clear()
while ask()[1] != "200":
    time.sleep(0.01)
"""
    result = await asyncio.wait_for(world.workspace.execute(Program("python", program), call), 30)
    assert (result.stdout, result.success) == ("200 503\n", True)


@pytest.mark.parametrize(
    "head", ["b'hello\\r\\n\\r\\n'", "b'CONNECT plain.test HTTP/1.1\\r\\n\\r\\n'", "b'GET /' + b'a' * 65536"]
)
async def test_what_is_not_a_proxy_request_gets_400(world, call, head):
    program = (
        "import socket\nconnection = socket.create_connection(('127.0.0.1', 3128))\n"
        f"connection.sendall({head})\nprint(connection.recv(12).decode())"
    )
    assert (await world.workspace.execute(Program("python", program), call)).stdout == "HTTP/1.1 400\n"
