"""What the tools that are defined by a row, rather than in code, have in common."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolbelt.credentials import Cipher
from toolbelt.registry.evaluator import evaluator
from toolbelt.store.registry.tools import Definition
from toolbelt.tools.deferred import Summarised
from toolbelt.tools.definition import Place, Tool

if TYPE_CHECKING:
    from toolbelt.installation import Installation

Json = dict[str, Any]


def seal(cipher: Cipher, secrets: Mapping[str, str] | None) -> str | None:
    return cipher.encrypt(json.dumps(secrets)) if secrets else None


def unseal(cipher: Cipher, sealed: str | None) -> dict[str, str]:
    return dict(json.loads(cipher.decrypt(sealed))) if sealed else {}


class StoredTool(Tool[Json, Any], Summarised):
    """Most of a large project's tools are never used, so each keeps its definition as text until it is."""

    arguments = Json
    result = Any

    def __init__(self, installation: "Installation", organization_id: str, row: Definition) -> None:
        self.installation, self.organization_id = installation, organization_id
        self.id = self.name = row.name
        self.tool_id, self.exported_name, self.fingerprint = row.id, row.exported_name, row.fingerprint
        self.created_at = row.created_at
        self._text, self._sealed = row.definition, row.secrets
        definition = json.loads(self._text)
        self.description = definition["description"] or ""
        self.argument_names = " ".join(self._arguments_in(definition))

    @cached_property
    def definition(self) -> Json:
        return dict(json.loads(self._text))

    @property
    def address(self) -> str:
        return self.tool_id

    @cached_property
    def secrets(self) -> dict[str, str]:
        return unseal(self.installation.cipher, self._sealed)

    @cached_property
    def schema(self) -> Json:
        """What the input must match."""
        return {"type": "object", "properties": {}} | (self.definition["parameters"] or {})

    @cached_property
    def input_schema(self) -> Json:
        return self.schema

    def place(self, arguments: Json) -> Place:
        return Place.NETWORK

    def parse(self, raw: Json) -> Json:
        required = self.schema.get("required", ())
        return {name: value for name, value in raw.items() if value is not None or name in required}

    async def admit(self, arguments: Json, context: Mapping[str, str]) -> None:
        if self.definition["parameters"]:
            await self.installation.part(evaluator).validate(
                self.organization_id, self._schema_text, arguments
            )

    def _arguments_in(self, definition: Json) -> Iterable[str]:
        return list((definition.get("parameters") or {}).get("properties", ()))

    @cached_property
    def _schema_text(self) -> str:
        return json.dumps(self.schema)
