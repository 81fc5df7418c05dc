"""`bash`, `shell.exec` and `shell.eval`."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from toolbelt.request import MAX_TIMEOUT_SECONDS
from toolbelt.sandbox.runner import Command, CommandResult, Image
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Tool, Touches

MAX_CODE_CHARACTERS = 4_000_000


def _bounded(code: str) -> str:
    if len(code) > MAX_CODE_CHARACTERS:
        raise ValueError(
            f"it is over {MAX_CODE_CHARACTERS:,} characters. Pass data as 'stdin', or write it to a file"
        )
    return code


def without_nul(code: str) -> str:
    """A shell drops NUL, so it would run something other than what policy judged."""
    if "\0" in code:
        raise ValueError("shell code cannot hold a NUL character. Write it as an escape, like printf '\\0'")
    return code


Seconds = Annotated[float, Field(gt=0, le=MAX_TIMEOUT_SECONDS, json_schema_extra={"type": "integer"})]
"""Models are asked for whole seconds, as the specification has it, and may give a fraction."""
Code = Annotated[str, AfterValidator(_bounded)]
ShellText = Annotated[Code, AfterValidator(without_nul)]


class CommandArguments(Arguments):
    stdin: str = ""
    """Text for the command's standard input."""
    image: Image = "python"
    """The container to run in. All share /workspace; `python` has node too, and `rust` has cargo and gcc."""


class BashArguments(CommandArguments):
    command: ShellText
    """The command to run. It may be empty with `restart`."""
    timeout: Seconds | None = None
    """The time limit in seconds; 30 by default."""
    restart: bool = False
    """Start a new shell first, ending the old one's background jobs."""

    @model_validator(mode="before")
    @classmethod
    def _restart_needs_no_command(cls, raw: dict[str, Any]) -> dict[str, Any]:
        return {"command": "", **raw} if raw.get("restart") is True else raw


class Bash(Tool[BashArguments, CommandResult]):
    id = "bash"
    name = "Bash"
    description = (
        "Run a command in the workspace's persistent bash shell, in a sandbox. The directory, variables,"
        " functions and background jobs last between calls, and files in /workspace are kept. There is no"
        " terminal and no root; pip install, npm install, git and curl work."
    )
    arguments = BashArguments
    result = CommandResult

    def touches(self, arguments: BashArguments) -> Touches:
        return Touches((Capability.EXECUTE,), shell_code=arguments.command)

    def lane(self, arguments: BashArguments) -> str:
        return f"shell:{arguments.image}"

    def timeout_seconds(self, arguments: BashArguments) -> float | None:
        return arguments.timeout

    async def run(self, arguments: BashArguments, call: Call) -> CommandResult:
        command = Command(
            arguments.command, restart=arguments.restart, stdin=arguments.stdin, image=arguments.image
        )
        return await call.backends.runner.run(command, call)


class ExecArguments(CommandArguments):
    command: ShellText
    """The command to run."""
    cwd: ShellText | None = None
    """The directory to run in; /workspace by default."""


class ShellExec(Tool[ExecArguments, CommandResult]):
    id = "shell.exec"
    name = "Shell Execute"
    description = "Run a command with a fresh `sh -c` in the workspace's sandbox, and return its output."
    arguments = ExecArguments
    result = CommandResult

    def touches(self, arguments: ExecArguments) -> Touches:
        paths = (arguments.cwd,) if arguments.cwd else ()
        return Touches((Capability.EXECUTE,), paths, shell_code=arguments.command)

    async def run(self, arguments: ExecArguments, call: Call) -> CommandResult:
        command = Command(
            arguments.command,
            persistent=False,
            cwd=arguments.cwd,
            stdin=arguments.stdin,
            image=arguments.image,
        )
        return await call.backends.runner.run(command, call)


class ShellEval(ShellExec):
    id = "shell.eval"
    name = "Shell Evaluate"
    description = (
        "Evaluate a shell expression with a fresh `sh -c` in the workspace's sandbox, as shell.exec does."
    )


TOOLS: list[Tool[Any, Any]] = [Bash(), ShellExec(), ShellEval()]
