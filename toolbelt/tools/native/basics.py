"""`echo` and `time.now`."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Place, Tool


class Echo(Tool[dict[str, Any], dict[str, Any]]):
    id = "echo"
    name = "Echo"
    description = "Return the provided arguments unchanged."
    arguments = dict[str, Any]
    result = dict[str, Any]

    def place(self, arguments: dict[str, Any]) -> Place:
        return Place.API

    def parse(self, raw: dict[str, Any]) -> dict[str, Any]:
        return raw

    async def run(self, arguments: dict[str, Any], call: Call) -> dict[str, Any]:
        return arguments


class Now(BaseModel):
    iso: str
    timestamp: int
    date: str
    time: str


class TimeNow(Tool[Arguments, Now]):
    id = "time.now"
    name = "Current Time"
    description = "Get the current UTC time as ISO 8601 and as a Unix timestamp."
    arguments = Arguments
    result = Now

    def place(self, arguments: Arguments) -> Place:
        return Place.API

    async def run(self, arguments: Arguments, call: Call) -> Now:
        now = datetime.now(UTC)
        return Now(iso=now.isoformat(), timestamp=int(now.timestamp()), date=f"{now:%F}", time=f"{now:%T}")


TOOLS = [Echo(), TimeNow()]
