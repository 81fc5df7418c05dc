"""One running call: its owner, its clock, what it reports, and the back ends it may use."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic_core import to_jsonable_python

from toolbelt.errors import ToolbeltError
from toolbelt.identity import Owner
from toolbelt.tools.backends import Backends
from toolbelt.tools.definition import Place, Tool
from toolbelt.tools.scope import Scope

Stream = Literal["stdout", "stderr"]


class Gate:
    """Policy in mid-call. This one allows everything; a service's comes from `toolbelt.policy`."""

    judges_paths = False
    """When false, a tool may skip the round trip that resolves a path."""

    def check_path(self, requested: str, real: str) -> None:
        """Raise unless the call may use `real`, which is `requested` with its symlinks resolved."""

    def check_directory(self, directory: str) -> None:
        """Raise if the call was approved for a shell that was in another directory."""

    async def check_host(self, host: str, addresses: Sequence[str] = ()) -> None:
        """Raise unless the call may connect to `host`. Asked before the look-up, and again after it."""


class Events(Protocol):
    def output(self, stream: Stream, text: str) -> None: ...

    def progress(self, done: int, total: int, unit: str) -> None: ...


class NoEvents:
    def output(self, stream: Stream, text: str) -> None:
        pass

    def progress(self, done: int, total: int, unit: str) -> None:
        pass


class Handoff(Exception):
    """Raised by a tool to go on in another place, where it runs again with `Call.staged` set."""

    def __init__(self, place: Place, staged: str) -> None:
        self.place = place
        self.staged = staged


@dataclass(frozen=True)
class Outcome:
    result: Any = None
    """JSON. After a failure, whatever output there was."""
    error: str | None = None
    error_code: str | None = None
    details: dict[str, Any] | None = None
    notice: str | None = None

    @property
    def success(self) -> bool:
        return self.error_code is None


@dataclass
class Call:
    id: str
    owner: Owner
    backends: Backends
    timeout_seconds: float = 30
    project_id: str | None = None
    agent_id: str | None = None
    revision: int = 0
    context: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The request's `tool_context`. Its values are secrets."""
    gate: Gate = field(default_factory=Gate)
    events: Events = field(default_factory=NoEvents)
    staged: str | None = None
    partial: Any = None
    """Set by a tool before it fails or is interrupted, to keep its output so far."""
    notices: list[str] = field(default_factory=list)
    """Sentences about lost state, for the reply's `notice`."""
    _deadline: asyncio.Timeout | None = None
    _cancelled: bool = False

    @property
    def scope(self) -> Scope:
        owner = self.owner
        return Scope(owner.organization_id, self.revision, owner.user_id, self.project_id, self.agent_id)

    async def perform(self, tool: Tool[Any, Any], arguments: Any) -> Outcome:
        """Run the tool within the time limit. Only `Handoff` and faults in our own code escape."""
        try:
            async with asyncio.timeout(self.timeout_seconds) as self._deadline:
                if self._cancelled:
                    raise TimeoutError
                return self._outcome(await tool.run(arguments, self))
        except TimeoutError:
            if self._cancelled:
                return self._outcome(self.partial, "The call was cancelled", "cancelled")
            message = f"Timed out after {self.timeout_seconds:g} s. Set a longer timeout, or do less per call"
            return self._outcome(self.partial, message, "timeout")
        except ToolbeltError as error:
            return self._outcome(self.partial, error.message, error.code, error.details)
        finally:
            self._deadline = None

    def cancel(self) -> None:
        """Bring the deadline forward, so that a tool is interrupted once and in one way only."""
        self._cancelled = True
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """For work that has a limit of its own, such as starting a container or installing packages."""
        deadline, now = self._deadline, asyncio.get_running_loop().time
        if deadline is None or (when := deadline.when()) is None or self._cancelled or deadline.expired():
            yield
            return
        left_seconds = when - now()
        deadline.reschedule(None)
        try:
            yield
        finally:
            if not self._cancelled:
                deadline.reschedule(now() + left_seconds)

    def _outcome(
        self,
        result: Any,
        error: str | None = None,
        error_code: str | None = None,
        details: dict[str, Any] | None = None,
    ) -> Outcome:
        jsonable = to_jsonable_python(result, by_alias=True)
        return Outcome(jsonable, error, error_code, details, " ".join(self.notices) or None)
