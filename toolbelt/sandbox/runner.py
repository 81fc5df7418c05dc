"""What `bash`, `shell.exec` and `code_execution` ask of whatever runs them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from pydantic import BaseModel, Field, computed_field

from toolbelt.stored_files import StoredFile

if TYPE_CHECKING:
    from toolbelt.tools.call import Call

Image = Literal["python", "node", "rust"]
Language = Literal["python", "node", "bash", "rust"]

IMAGE_OF: dict[Language, Image] = {"python": "python", "node": "node", "bash": "python", "rust": "rust"}


@dataclass(frozen=True)
class Command:
    command: str
    persistent: bool = True
    """In the workspace's own bash, rather than a fresh `sh -c`."""
    restart: bool = False
    """Replace the persistent shell first."""
    cwd: str | None = None
    stdin: str = ""
    image: Image = "python"


@dataclass(frozen=True)
class Program:
    language: Language
    code: str
    stdin: str = ""
    stateful: bool = False
    dependencies: tuple[str, ...] = ()


def _absent(value: Any) -> bool:
    return value is None


class CommandResult(BaseModel):
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = 0
    """Null when the command was stopped, or its sandbox lost."""
    truncated: bool = False
    dropped_characters: int | None = Field(default=None, exclude_if=_absent)
    """How much was left out of the middle of the two streams."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def success(self) -> bool:
        return self.exit_code == 0


class ProgramResult(CommandResult):
    language: str = ""
    artifacts: list[StoredFile] = []
    value: str | None = Field(default=None, exclude_if=_absent)
    """A stateful program's last expression, as the language's own prompt would show it."""


class Runner(Protocol):
    """A time limit or a cancel arrives as `CancelledError`; set `call.partial` to keep the output so far."""

    async def run(self, command: Command, call: "Call") -> CommandResult: ...

    async def execute(self, program: Program, call: "Call") -> ProgramResult: ...
