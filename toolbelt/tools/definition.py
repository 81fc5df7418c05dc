"""A tool is defined once. Listing, validation, policy, MCP, exports and docs derive from this."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from toolbelt.errors import InvalidArguments
from toolbelt.tools.schema import explain, input_schema

if TYPE_CHECKING:
    from toolbelt.tools.call import Call

A = TypeVar("A")
R = TypeVar("R")


class Place(StrEnum):
    """Where a call runs. All but `API` are also the names of the shared queues."""

    API = "api"
    SANDBOX = "sandbox"
    NETWORK = "network"
    CONVERT = "convert"


class Capability(StrEnum):
    EXECUTE = "execute"
    READ = "read"
    WRITE = "write"
    NETWORK = "network"


@dataclass(frozen=True)
class Touches:
    """What a call will reach, as far as its arguments tell. Policy judges this."""

    capabilities: tuple[Capability, ...] = ()
    paths: tuple[str, ...] = ()
    """As the caller wrote them; relative ones are under `/workspace`."""
    hosts: tuple[str, ...] = ()
    shell_code: str | None = None


class Arguments(BaseModel):
    """The base of argument models. A field's docstring is its description in the schema."""

    model_config = ConfigDict(use_attribute_docstrings=True, validate_by_name=True, defer_build=True)


class Tool(ABC, Generic[A, R]):
    id: str
    """The canonical name, and the only one that policy sees."""
    name: str
    description: str
    arguments: type[A]
    result: Any
    """The type that `run` returns, for the docs and the OpenAPI schema."""
    default_timeout_seconds: float = 30
    listed: bool = True
    """False for the operations behind a route, which `execute` neither lists nor accepts."""
    fingerprint: str = ""
    """Changes whenever the definition does, so an approval cannot outlive what it showed."""

    @abstractmethod
    async def run(self, arguments: A, call: "Call") -> R:
        """Do the work, or raise `ToolError`. A time limit or a cancel arrives as `CancelledError`."""

    def place(self, arguments: A) -> Place:
        return Place.SANDBOX

    def touches(self, arguments: A) -> Touches:
        return Touches()

    def repeatable(self, arguments: A) -> bool:
        """Whether the call may run again after its worker dies."""
        return False

    def lane(self, arguments: A) -> str | None:
        """Calls that share a lane in one workspace run one at a time, in the order accepted."""
        return None

    def timeout_seconds(self, arguments: A) -> float | None:
        """The limit that the tool's own arguments ask for."""
        return None

    async def admit(self, arguments: A, context: Mapping[str, str]) -> None:
        """Raise `ToolError` to refuse a call before it is judged, for checks that `parse` cannot make."""
        return

    @property
    def address(self) -> str:
        """The name by which a worker finds this very tool again."""
        return self.id

    def time_limit(self, arguments: A, requested_seconds: float | None) -> float:
        limits = [limit for limit in (self.timeout_seconds(arguments), requested_seconds) if limit]
        return min(limits, default=self.default_timeout_seconds)

    def parse(self, raw: dict[str, Any]) -> A:
        try:
            return self._adapter.validate_python({k: v for k, v in raw.items() if v is not None})
        except ValidationError as error:
            raise InvalidArguments(explain(error, "argument")) from None

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return input_schema(self._adapter)

    @cached_property
    def _adapter(self) -> TypeAdapter[A]:
        return TypeAdapter(self.arguments)
