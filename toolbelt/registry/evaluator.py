"""Checks schemas and applies mappings in child processes, where a costly one can stall nothing else."""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from toolbelt.errors import BadRequest, InvalidArguments, ToolError

if TYPE_CHECKING:
    from toolbelt.installation import Installation

MAX_PROCESSES = 8
MAX_PROCESSES_PER_ORGANIZATION = 2
MAX_REPLY_BYTES = 64 * 2**20
_TOO_COSTLY = "needs too much time or memory"


class Evaluator:
    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._slots = asyncio.Semaphore(MAX_PROCESSES)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def check(self, organization_id: str, schema: Any, mapping: Any = None) -> None:
        checks = (("parameters", "check_schema", schema), ("output_mapping", "check_mapping", mapping))
        for field, operation, source in checks:
            if source is not None:
                request = [operation, json.dumps(source), None]
                fault, _ = await self._ask(organization_id, request, f"it {_TOO_COSTLY}")
                if fault:
                    raise BadRequest(f"Invalid '{field}' field: {fault}")

    async def validate(self, organization_id: str, schema: str, arguments: Any) -> None:
        """`schema` is JSON text, by which the child finds what it has compiled before."""
        lost = f"Checking these arguments against the tool's schema {_TOO_COSTLY}. Send less"
        fault, _ = await self._ask(organization_id, ["validate", schema, arguments], lost)
        if fault:
            raise InvalidArguments(fault)

    async def map(self, organization_id: str, mapping: Any, data: Any) -> Any:
        lost = f"The tool ran, but its output_mapping {_TOO_COSTLY}"
        fault, result = await self._ask(organization_id, ["apply_mapping", json.dumps(mapping), data], lost)
        if fault:
            raise ToolError("mapping_failed", fault)
        return result

    async def aclose(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _ask(self, organization_id: str, request: list[Any], lost: str) -> tuple[str | None, Any]:
        share = self._shares.setdefault(organization_id, asyncio.Semaphore(MAX_PROCESSES_PER_ORGANIZATION))
        async with share, self._slots:
            child = await self._take()
            assert child.stdin and child.stdout
            try:
                child.stdin.write(json.dumps(request).encode() + b"\n")
                fault, result = json.loads(await child.stdout.readline())
            except (ValueError, RecursionError):
                await _end(child)
                return lost, None
            except BaseException:
                await _end(child)
                raise
            self._idle.append(child)
            if len(self._idle) > MAX_PROCESSES_PER_ORGANIZATION:
                await _end(self._idle.pop(0))
            return fault, result

    async def _take(self) -> Process:
        while self._idle:
            if (child := self._idle.pop()).returncode is None:
                return child
        program = Path(__file__).with_name("evaluations.py")
        return await asyncio.create_subprocess_exec(
            sys.executable, "-P", program, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=MAX_REPLY_BYTES
        )


async def _end(child: Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.communicate()


def evaluator(installation: "Installation") -> Evaluator:
    return Evaluator()
