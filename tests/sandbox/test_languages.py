import pytest

from tests.sandbox.driver import CODE
from toolbelt.errors import InvalidArguments


@pytest.mark.parametrize(
    ("name", "code", "language"),
    [
        ("Python3", "print(input())", "python"),
        ("JS", "console.log(require('fs').readFileSync(0, 'utf8'))", "node"),
        ("sh", '[[ -n "$BASH" ]] && cat && echo', "bash"),
        ("rs", 'fn main() { println!("{}", std::io::read_to_string(std::io::stdin()).unwrap()); }', "rust"),
    ],
)
async def test_each_language_runs_under_its_aliases_and_reads_stdin(box, name, code, language):
    result = await box.run(name, code, stdin="é")
    assert (result.stdout, result.stderr, result.language, result.artifacts) == ("é\n", "", language, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"language": "cobol"}, "'python', 'node'"),
        ({"language": "rust", "stateful": True}, "Only python and node"),
    ],
)
def test_what_cannot_run_is_refused(arguments, message):
    with pytest.raises(InvalidArguments, match=message):
        CODE.parse({"code": "", **arguments})


@pytest.mark.parametrize(
    ("code", "stdout", "exit_code"),
    [
        ("console.log(require.main === module, __dirname, require('./a.cjs'))", "true /workspace 1\n", 0),
        (
            "import a from './a.cjs'; import fs from 'fs'; console.log(a, fs.existsSync(process.argv[1]))",
            "1 false\n",
            0,
        ),
        ("const a = require('./a.cjs'); console.log(await Promise.resolve(a))", "1\n", 0),
        ("setTimeout(() => { console.log('late'); process.exitCode = 3 }, 10)", "late\n", 3),
        ("Promise.resolve().then(() => console.log(2)); process.nextTick(console.log, 1)", "1\n2\n", 0),
        (
            "console.log(1); throw new Error('x')",
            "1\n",
            1,
        ),
        ("import missing from 'missing'", "", 1),
        ("let = = 1", "", 1),
    ],
)
async def test_node_runs_scripts_and_modules(box, code, stdout, exit_code):
    await box.out("echo 'module.exports = 1' >a.cjs")
    result = await box.run("node", code)
    assert (result.stdout, result.exit_code) == (stdout, exit_code), result.stderr
    assert "/opt/toolbelt" not in result.stderr and ".program" not in await box.out("ls -A")


async def test_node_loses_no_output_at_exit(box):
    result = await box.run("node", "console.log('a'.repeat(500000) + 'Z'); process.exit(2)")
    assert result.stdout.endswith("aZ\n") and result.exit_code == 2


async def test_stateful_node_keeps_variables_through_errors_and_interrupts(box):
    async def cell(code):
        return await box.run("node", code, stateful=True)

    assert (await cell("const x = 0; 10n")).value == "10n"
    assert (
        await cell("const x = await Promise.resolve({ a: require('path').sep }); x")
    ).value == "{ a: '/' }"
    assert (await cell("(await import('node:path')).sep + ' import()'")).value == "'/ import()'"
    failed = await cell("null.a")
    assert failed.exit_code == 1 and "TypeError" in failed.stderr and "/opt/toolbelt" not in failed.stderr
    for endless in ("while (true);", "await new Promise(() => {})"):
        stopped = await box.interrupted(
            CODE, language="node", code=f"console.log(0); {endless}", stateful=True
        )
        assert (stopped.code, stopped.notice) == ("cancelled", None)
    assert (await cell("x.a")).value == "'/'"
    assert "variables are gone" in (await cell("process.exit(1)")).notice


async def test_rust_reports_compiler_errors_and_panics(box):
    broken = await box.run("rust", "fn main() { missing }")
    assert broken.exit_code == 1 and "cannot find value `missing`" in broken.stderr
    panicked = await box.run("rust", 'fn main() { let unused = 1; panic!("why") }')
    assert panicked.exit_code == 101 and "why" in panicked.stderr and "warning" not in panicked.stderr


async def test_rust_compiles_a_program_once_unless_it_reads_other_files(box):
    code = 'fn main() { print!("{:?}", std::fs::metadata("/proc/self/exe").unwrap().created().unwrap()) }'
    assert (await box.run("rust", code)).stdout == (await box.run("rust", code)).stdout != ""
    for value in "12":
        await box.out(f"echo 'pub const X: u8 = {value};' >mine.rs")
        assert (await box.run("rust", 'mod mine; fn main() { print!("{}", mine::X); }')).stdout == value
