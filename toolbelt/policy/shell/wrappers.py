"""Programs whose job is to run other commands, and where in their arguments those are."""

import getopt
import re
from dataclasses import dataclass, field

from toolbelt.policy.shell.commands import UNKNOWN, Command

_MAX_OPTION_WORDS = 64
_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "rbash"}
_OPAQUE = {"parallel", "su", "runuser", "script", "chroot", "unshare", "nsenter", "fc", "enable", "coproc"}
_RUN_SUBCOMMAND = {"uv", "poetry", "pipenv", "pdm"}


@dataclass(frozen=True)
class _Syntax:
    short: str = ""
    long: str = ""
    operands: int = 0
    """How many words stand between the options and the command."""


_WRAPPERS = {
    "builtin": _Syntax(),
    "busybox": _Syntax(),
    "command": _Syntax("pvV"),
    "doas": _Syntax("nu:"),
    "env": _Syntax("i0vu:C:", "ignore-environment null unset= chdir="),
    "exec": _Syntax("cla:"),
    "flock": _Syntax("sxenuoFw:E:", "shared exclusive nonblock timeout=", operands=1),
    "ionice": _Syntax("tc:n:"),
    "nice": _Syntax("n:0123456789", "adjustment="),
    "nohup": _Syntax(),
    "npx": _Syntax("yqp:", "yes no quiet no-install package="),
    "setsid": _Syntax("cfw", "ctty fork wait"),
    "stdbuf": _Syntax("i:o:e:", "input= output= error="),
    "strace": _Syntax("fcqtTo:e:s:"),
    "sudo": _Syntax("AbEHknPSu:g:p:D:", "preserve-env set-home non-interactive user= group= chdir="),
    "taskset": _Syntax("ac", "cpu-list", operands=1),
    "time": _Syntax("pvaqf:o:", "portability verbose format= output="),
    "timeout": _Syntax("fpvk:s:", "foreground preserve-status verbose kill-after= signal=", operands=1),
    "watch": _Syntax("bcdegptn:", "color differences no-title interval="),
    "xargs": _Syntax(
        "0oprtxa:d:E:I:L:n:P:s:", "null no-run-if-empty verbose max-args= max-procs= delimiter="
    ),
}


@dataclass
class Wrapped:
    commands: list[list[str]] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    readable: bool = True
    runs_stdin: bool = False
    assigns: bool = False


def unwrap(command: Command) -> Wrapped | None:
    program, arguments = command.program, command.words[1:]
    if program in _WRAPPERS:
        return _after_options(program, _WRAPPERS[program], arguments)
    if program in _SHELLS:
        return _shell(arguments)
    if program in _RUN_SUBCOMMAND and arguments[:1] == ["run"]:
        return _after_options(program, _Syntax("qp:", "quiet frozen locked with= python="), arguments[1:])
    if re.fullmatch(r"python[\d.]*", program) and arguments[:1] == ["-m"]:
        return Wrapped(commands=[arguments[1:]])
    match program:
        case "eval":
            return Wrapped(scripts=[" ".join(_operands(arguments))])
        case "trap":
            return Wrapped(scripts=_operands(arguments)[:1])
        case "alias":
            return Wrapped(scripts=[f'{each.partition("=")[2]} "$@"' for each in arguments if "=" in each])
        case "source" | ".":
            return _script_file(_operands(arguments))
        case "find":
            return _find(arguments)
    return Wrapped(readable=False) if program in _OPAQUE else None


def _operands(arguments: list[str]) -> list[str]:
    return arguments[1:] if arguments[:1] in (["--"], ["-"]) else arguments


def _after_options(program: str, syntax: _Syntax, arguments: list[str]) -> Wrapped:
    head = arguments[:_MAX_OPTION_WORDS]
    try:
        found, rest = getopt.getopt(head, syntax.short, [*syntax.long.split(), "help", "version"])
    except getopt.GetoptError:
        return Wrapped(readable=False)
    options = dict(found)
    start = after_operands = len(head) - len(rest) + syntax.operands
    while start < len(arguments) and re.match(r"\w+=|-$|!$", arguments[start]):
        start += 1
    inner = arguments[start:]
    if program == "command" and options.keys() & {"-v", "-V"}:
        return Wrapped()
    if inner and inner[0].startswith("-"):
        return Wrapped(readable=False)
    if program == "watch":
        return Wrapped(scripts=[" ".join(inner)])
    if program == "xargs" and inner:
        marker = options.get("-I")
        inner = [word.replace(marker, UNKNOWN) for word in inner] if marker else [*inner, UNKNOWN]
    return Wrapped(commands=[inner], assigns=start > after_operands)


def _shell(arguments: list[str]) -> Wrapped:
    flags, start = "", 0
    while start < len(arguments) and re.match(r"[-+].", option := arguments[start]):
        if UNKNOWN in option or option in ("--rcfile", "--init-file"):
            return Wrapped(readable=False)
        if option in ("--version", "--help"):
            return Wrapped()
        letters = "" if option.startswith("--") else option
        flags += letters
        start += 1 + letters.lower().count("o")
    operands = _operands(arguments[start:])
    if "c" in flags:
        return Wrapped(scripts=operands[:1])
    return _script_file([] if "s" in flags else operands)


def _script_file(operands: list[str]) -> Wrapped:
    """A file is a program like any other, unless it is really a pipe."""
    if not operands or re.search(r"(^|/)(dev|proc)/", operands[0]):
        return Wrapped(runs_stdin=True)
    return Wrapped(readable=not operands[0].endswith(UNKNOWN))


def _find(arguments: list[str]) -> Wrapped:
    commands: list[list[str]] = []
    inside = False
    for word in arguments:
        if not inside:
            if inside := word in ("-exec", "-execdir", "-ok", "-okdir"):
                commands.append([])
        elif word == ";" or (word == "+" and commands[-1][-1:] == [UNKNOWN]):
            inside = False
        else:
            commands[-1].append(word.replace("{}", UNKNOWN))
    return Wrapped(commands=commands)
