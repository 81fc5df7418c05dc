"""`memory`: values that a workspace keeps between calls."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import BaseModel, Field, model_validator

from toolbelt.errors import ToolError
from toolbelt.identity import Owner
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Place, Tool, Touches

MAX_KEY_CHARACTERS = 512
MAX_VALUE_BYTES = 1024**2


class Entry(BaseModel):
    key: str
    value: Any = None
    updated_at: datetime | None = None


class MemoryStore(Protocol):
    async def read(self, owner: Owner, key: str) -> Entry | None: ...

    async def write(self, owner: Owner, entry: Entry) -> None: ...

    async def delete(self, owner: Owner, key: str) -> bool:
        """Returns whether the key was there."""

    async def keys(self, owner: Owner) -> list[str]: ...


class Deleted(BaseModel):
    key: str
    deleted: bool


class Keys(BaseModel):
    keys: list[str]


class MemoryArguments(Arguments):
    operation: Literal["read", "write", "delete", "list"]
    key: Annotated[str, Field(min_length=1, max_length=MAX_KEY_CHARACTERS)] | None = None
    """Needed by every operation but `list`."""
    value: Any = None
    """Any JSON value, for `write`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.key is None and self.operation != "list":
            raise ValueError("Missing 'key' argument")
        if self.value is None and self.operation == "write":
            raise ValueError("Missing 'value' argument")
        return self


class Memory(Tool[MemoryArguments, Entry | Deleted | Keys]):
    id = "memory"
    name = "Memory"
    description = (
        "Keep JSON values between calls: read, write or delete one by its key, or list the keys. "
        "Reading a key that is not there gives a null value."
    )
    arguments = MemoryArguments
    result = Entry | Deleted | Keys

    def place(self, arguments: MemoryArguments) -> Place:
        return Place.API

    def touches(self, arguments: MemoryArguments) -> Touches:
        return Touches((Capability.READ if self.repeatable(arguments) else Capability.WRITE,))

    def repeatable(self, arguments: MemoryArguments) -> bool:
        return arguments.operation in ("read", "list")

    async def run(self, arguments: MemoryArguments, call: Call) -> Entry | Deleted | Keys:
        store, key = call.backends.store, arguments.key or ""
        match arguments.operation:
            case "list":
                return Keys(keys=sorted(await store.keys(call.owner)))
            case "read":
                return await store.read(call.owner, key) or Entry(key=key)
            case "delete":
                return Deleted(key=key, deleted=await store.delete(call.owner, key))
            case "write":
                if len(json.dumps(arguments.value)) > MAX_VALUE_BYTES:
                    raise ToolError("too_large", "A value may take up to 1 MiB as JSON. Put more in a file")
                entry = Entry(key=key, value=arguments.value, updated_at=datetime.now(UTC))
                await store.write(call.owner, entry)
                return entry


TOOLS = [Memory()]
