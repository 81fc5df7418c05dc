"""Checks a program's dependencies, and has the sandbox install them."""

import asyncio
import dataclasses
import re

from toolbelt.errors import ToolError
from toolbelt.sandbox.job import Job
from toolbelt.sandbox.runner import CommandResult, Language, Program
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.sandbox.settings import SandboxSettings
from toolbelt.tools.call import Call, NoEvents

INSTALL_SECONDS = 300
REASON_CHARACTERS = 2000

_NAME = r"[A-Za-z0-9][\w.-]*"
_BOUND = r"(===?|~=|!=|[<>]=?) *[\w.*+!]+"
_RANGE = r"[\w^~<>=*][\w^~<>=*.+|, -]*"
_ARCHIVE = r"(?!.*\.(whl|zip|tgz|tar|tar\.\w+)$)"
FORMS: dict[Language, tuple[str, str]] = {
    "python": (
        rf"{_NAME}(\[[\w., -]+\])? *({_BOUND}( *, *{_BOUND})*)?",
        "requests, pandas[excel] or numpy>=2,<3",
    ),
    "node": (rf"(@{_NAME}/)?{_NAME}(@{_RANGE})?", "lodash, @types/node or zod@^3"),
    "rust": (rf"[A-Za-z][\w-]*(\[[\w, -]+\])?(@{_RANGE})?", "rand, regex@1 or serde[derive]@1"),
}


def check(language: Language, dependencies: list[str]) -> None:
    """Only names and versions pass: an installer would take anything else as an option, a path or a URL."""
    if dependencies and language not in FORMS:
        raise ValueError(f"{language} has no dependencies. Run pip install or npm install in the code itself")
    for dependency in dependencies:
        pattern, examples = FORMS[language]
        if not re.fullmatch(_ARCHIVE + pattern, dependency, re.ASCII):
            raise ValueError(
                f"{dependency!r} is not a package. Write a name and maybe a version, like {examples}"
            )


async def install(sandbox: Sandbox, program: Program, call: Call, limits: SandboxSettings) -> None:
    quiet = dataclasses.replace(call, events=NoEvents())
    job = Job(quiet, CommandResult, limits, REASON_CHARACTERS)
    request = {"language": program.language, "packages": program.dependencies}
    try:
        with call.clock_stopped():
            async with asyncio.timeout(INSTALL_SECONDS):
                result = await job.run(sandbox, "dependencies.install", request)
    except TimeoutError:
        raise ToolError("timeout", f"Installing dependencies took over {INSTALL_SECONDS} s") from None
    if not result.success:
        reason = (result.stderr or result.stdout).strip()
        raise ToolError(
            "dependency_failed", f"Could not install {', '.join(program.dependencies)}:\n{reason}"
        )
