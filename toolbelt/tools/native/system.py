"""`system.info` and `system.env`. Both ask a command, so they report just what user code sees."""

from pydantic import BaseModel

from toolbelt.errors import ToolError
from toolbelt.sandbox.runner import Command
from toolbelt.sandbox.sandbox import validated
from toolbelt.tools.call import Call, NoEvents
from toolbelt.tools.definition import A, Arguments, Capability, R, Tool, Touches


class SystemTool(Tool[A, R]):
    def touches(self, arguments: A) -> Touches:
        return Touches((Capability.READ,))

    def repeatable(self, arguments: A) -> bool:
        return True

    async def ask(self, command: str, call: Call) -> str:
        call.events = NoEvents()
        # `-p` ignores PATH, on which a caller who may write but not execute could plant a program.
        result = await call.backends.runner.run(Command(f"command -p {command}", persistent=False), call)
        if not result.success or result.truncated:
            raise ToolError("sandbox_error", f"The sandbox did not answer {self.id}: {result.stderr}")
        return result.stdout


class Info(BaseModel):
    platform: str
    arch: str
    family: str = "unix"
    hostname: str
    cwd: str
    pid: int


class SystemInfo(SystemTool[Arguments, Info]):
    id = "system.info"
    name = "System Info"
    description = "Get the sandbox's platform, architecture, host name, working directory and a process id."
    arguments = Arguments
    result = Info

    async def run(self, arguments: Arguments, call: Call) -> Info:
        system, *rest = (await self.ask("uname -snm && pwd && echo $$", call)).split("\n")
        names = ("platform", "hostname", "arch", "cwd", "pid")
        return validated(Info, dict(zip(names, [*system.lower().split(), *rest], strict=False)))


class EnvArguments(Arguments):
    key: str | None = None
    """One variable's name; leave out for all."""


class Variable(BaseModel):
    key: str
    value: str | None


class Environment(BaseModel):
    env: dict[str, str]


class SystemEnv(SystemTool[EnvArguments, Variable | Environment]):
    id = "system.env"
    name = "Environment Variables"
    description = "Read one of the environment variables that a new program in the sandbox gets, or list all."
    arguments = EnvArguments
    result = Variable | Environment

    async def run(self, arguments: EnvArguments, call: Call) -> Variable | Environment:
        pairs = (entry.partition("=") for entry in (await self.ask("env -0", call)).split("\0") if entry)
        env = {name: value for name, _, value in pairs}
        return (
            Variable(key=arguments.key, value=env.get(arguments.key))
            if arguments.key
            else Environment(env=env)
        )


TOOLS = [SystemInfo(), SystemEnv()]
