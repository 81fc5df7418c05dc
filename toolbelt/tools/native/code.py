"""`code_execution`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from toolbelt.sandbox import dependencies
from toolbelt.sandbox.runner import Language, Program, ProgramResult
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Tool, Touches
from toolbelt.tools.native.shell import Code, Seconds, without_nul

ALIASES = {
    "python3": "python",
    "py": "python",
    "javascript": "node",
    "js": "node",
    "sh": "bash",
    "rs": "rust",
}

Dependency = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


def _canonical(language: Any) -> Any:
    if not isinstance(language, str):
        return language
    name = language.strip().lower()
    return ALIASES.get(name, name)


class CodeArguments(Arguments):
    language: Annotated[Language, BeforeValidator(_canonical)]
    code: Code
    """The whole program. Rust needs a `main`."""
    timeout_seconds: Seconds | None = None
    """The time limit; 30 by default. Installing dependencies does not count."""
    dependencies: list[Dependency] = Field(default=[], max_length=100)
    """Packages to install first, like `requests>=2`, `lodash@4` or `serde[derive]@1`. They stay installed."""
    stdin: str = ""
    """Text for the program's standard input."""
    stateful: bool = False
    """Python and node: keep variables between such calls, and return the last expression as `value`."""

    @model_validator(mode="after")
    def _suits_the_language(self) -> Self:
        dependencies.check(self.language, self.dependencies)
        if self.stateful and self.language not in ("python", "node"):
            raise ValueError(
                "Only python and node can be stateful. For a persistent shell, use the bash tool"
            )
        if self.language == "bash":
            without_nul(self.code)
        return self


class CodeExecution(Tool[CodeArguments, ProgramResult]):
    id = "code_execution"
    name = "Code Execution"
    description = (
        "Run code in a sandboxed environment. Supports python, node, bash, and rust. It runs in /workspace,"
        " whose files are kept. Python has numpy, pandas, openpyxl and matplotlib. Figures, and files"
        " written under /workspace/outputs, come back as artifacts."
    )
    arguments = CodeArguments
    result = ProgramResult

    def touches(self, arguments: CodeArguments) -> Touches:
        shell_code = arguments.code if arguments.language == "bash" else None
        return Touches((Capability.EXECUTE,), shell_code=shell_code)

    def lane(self, arguments: CodeArguments) -> str | None:
        return f"interpreter:{arguments.language}" if arguments.stateful else None

    def timeout_seconds(self, arguments: CodeArguments) -> float | None:
        return arguments.timeout_seconds

    async def run(self, arguments: CodeArguments, call: Call) -> ProgramResult:
        program = Program(
            arguments.language,
            arguments.code,
            arguments.stdin,
            arguments.stateful,
            tuple(arguments.dependencies),
        )
        return await call.backends.runner.execute(program, call)


TOOLS = [CodeExecution()]
