import pytest

from tests.sandbox.driver import CODE, Driver
from tests.sandbox.registries import Registries
from toolbelt.egress.mirrors import SandboxNetwork
from toolbelt.egress.proxy import connection_handler
from toolbelt.errors import InvalidArguments
from toolbelt.tools.call import Gate


@pytest.fixture(scope="module")
def registries():
    with Registries() as server:
        yield server


@pytest.fixture(scope="module")
async def online(containers, registries, tmp_path_factory):
    network = SandboxNetwork(registries.environment(tmp_path_factory.mktemp("home")))
    handler = connection_handler("organization", Gate(), network=network)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("toolbelt.sandbox.sandbox.sandbox_network", lambda: network)
        async with Driver.open(containers, on_connection=handler) as driver:
            yield driver


async def test_a_running_interpreter_finds_the_first_package_installed(online, registries):
    registries.wheel("early", "1.0")
    await online.python("x = 1", stateful=True)
    result = await online.python("import early\nx, early.version", stateful=True, dependencies=["early"])
    assert result.value == "(1, '1.0')", result


async def test_python_packages_follow_the_version_asked_for(online, registries):
    for version in ("1.0", "2.0.1"):
        registries.wheel("alpha", version)
    registries.wheel("beta", "1.0", "alpha")
    for asked, version in (("alpha<2", "1.0"), ("beta", "1.0"), ("Alpha >= 2", "2.0.1"), ("alpha<2", "1.0")):
        result = await online.python("import alpha; print(alpha.version)", dependencies=[asked])
        assert result.stdout == "".join(text for _, text in result.events) == f"{version}\n"


async def test_a_preinstalled_package_needs_no_index(online, registries):
    registries.seen.clear()
    assert (await online.python("pass", dependencies=["pandas", "NumPy"])).success
    assert registries.seen == []


async def test_pip_works_in_bash_and_its_removals_are_noticed(online, registries):
    registries.wheel("gamma", "1.0")
    await online.out("pip install gamma")
    assert (await online.python("import gamma", dependencies=["gamma"])).success
    await online.out("pip uninstall -y gamma")
    assert (await online.python("import gamma", dependencies=["gamma"])).success


async def test_node_packages_serve_require_and_import(online, registries):
    registries.npm_package("delta", "1.0.0")
    registries.npm_package("epsilon", "1.0.0")
    await online.out("npm install delta")
    code = "import e from 'epsilon'; console.log(require('delta'), e)"
    assert (await online.run("node", code, dependencies=["epsilon@^1"])).stdout == "delta epsilon\n"


async def test_crates_take_features_and_a_failure_spoils_nothing(online, registries):
    registries.crate("zeta-crate", 'pub const LOUD: bool = cfg!(feature = "loud");')
    macro = "use proc_macro::TokenStream as T; #[proc_macro] pub fn same(tokens: T) -> T { tokens }"
    registries.crate("theta", macro, "proc-macro = true")
    code = 'fn main() { print!("{}", theta::same!(zeta_crate::LOUD)); }'
    assert (await online.run("rust", code, dependencies=["zeta-crate", "theta"])).stdout == "false"
    failed = await online.run("rust", code, dependencies=["absent"])
    assert failed.code == "dependency_failed" and "could not be found" in failed.error
    assert (await online.run("rust", code, dependencies=["zeta-crate[loud]@1"])).stdout == "true"


async def test_a_repeat_runs_no_installer_even_in_a_new_container(online, registries):
    registries.wheel("eta", "1.0")
    await online.python("pass", dependencies=["eta>=1"])
    await (await online.workspace.sandbox()).close()
    registries.seen.clear()
    assert (await online.python("import eta", dependencies=["eta>=1"])).success
    assert registries.seen == []


async def test_a_failure_shows_the_installers_reason_and_runs_nothing(online):
    result = await online.python("open('ran', 'w')", dependencies=["absent"])
    assert result.code == "dependency_failed" and "absent was not found" in " ".join(result.error.split())
    await online.out("test ! -e ran")


async def test_installing_has_a_time_limit_of_its_own(online, monkeypatch):
    monkeypatch.setattr("toolbelt.sandbox.dependencies.INSTALL_SECONDS", 0.001)
    assert "Installing dependencies took over" in (await online.python("", dependencies=["absent"])).error


@pytest.mark.parametrize("language", ["python", "node", "rust"])
@pytest.mark.parametrize(
    "dependency",
    [
        "--index-url=http://x",
        "x; id",
        "-e .",
        "../x",
        "x @ http://x",
        "x@file:..",
        "a/b",
        "x\n-r y",
        "x.tgz",
        "",
    ],
)
def test_what_is_not_a_package_is_refused(language, dependency):
    with pytest.raises(InvalidArguments, match="is not a package"):
        CODE.parse({"language": language, "code": "", "dependencies": [dependency]})


def test_more_than_a_hundred_dependencies_are_refused():
    with pytest.raises(InvalidArguments, match="100"):
        CODE.parse({"language": "python", "code": "", "dependencies": ["a"] * 101})
