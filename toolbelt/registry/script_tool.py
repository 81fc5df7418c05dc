"""A server-side tool: a script, run in a new sandbox that belongs to no user."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolbelt.errors import InvalidArguments, ToolError
from toolbelt.registry.definitions import ARGUMENTS_VARIABLE
from toolbelt.registry.http_exchange import parsed
from toolbelt.registry.masking import Mask
from toolbelt.registry.stored_tool import Json, StoredTool
from toolbelt.tools.call import Call, NoEvents
from toolbelt.tools.definition import Capability, Touches
from toolbelt.tools.native import find_native

MAX_ARGUMENTS_BYTES = 128_000
"""Linux takes no longer environment variable."""
MAX_OUTPUT_CHARACTERS = 1_000_000
_QUOTED_CHARACTERS = 2000


class ScriptTool(StoredTool):
    def touches(self, arguments: Json) -> Touches:
        """Rules written for a native tool go on holding for the script that replaces it."""
        touches = Touches()
        if native := find_native(self.id):
            with suppress(InvalidArguments):
                touches = native.touches(native.parse(arguments))
        own = (Capability.EXECUTE, Capability.NETWORK)[: 1 + self.definition["network_enabled"]]
        return replace(touches, capabilities=tuple(dict.fromkeys(touches.capabilities + own)))

    def timeout_seconds(self, arguments: Json) -> float:
        return float(self.definition["timeout_secs"])

    async def admit(self, arguments: Json, context: Mapping[str, str]) -> None:
        if len(json.dumps(arguments)) > MAX_ARGUMENTS_BYTES:
            raise InvalidArguments(f"This tool takes up to {MAX_ARGUMENTS_BYTES:,} bytes of arguments")
        await super().admit(arguments, context)

    async def run(self, arguments: Json, call: Call) -> Any:
        from toolbelt.egress.proxy import connection_handler
        from toolbelt.sandbox.runner import IMAGE_OF, Program
        from toolbelt.sandbox.workspace import Workspace

        online = self.definition["network_enabled"]
        workspace = Workspace(
            self.installation.containers,
            None,
            on_connection=connection_handler(self.organization_id, call.gate) if online else None,
            environment=self.secrets | {ARGUMENTS_VARIABLE: json.dumps(arguments)},
            kept_characters=MAX_OUTPUT_CHARACTERS // 2,
        )
        program, mask = (
            Program(self.definition["runtime"], self.definition["source"]),
            Mask(self.secrets.values()),
        )
        try:
            await workspace.sandbox(IMAGE_OF[program.language], call)
            # Live and partial output go to a copy of the call, as a cut could split a secret.
            result = await workspace.execute(program, replace(call, events=NoEvents()))
        finally:
            await workspace.close()
        if result.exit_code:
            said = mask.text(result.stderr.strip() or result.stdout.strip())[-_QUOTED_CHARACTERS:]
            message = f"The tool's script exited with code {result.exit_code}: {said}".removesuffix(": ")
            raise ToolError("script_failed", message, details={"exit_code": result.exit_code})
        if len(result.stdout) > MAX_OUTPUT_CHARACTERS:
            raise ToolError(
                "too_large", f"The tool's script printed over {MAX_OUTPUT_CHARACTERS:,} characters"
            )
        return mask.json(parsed(result.stdout))
