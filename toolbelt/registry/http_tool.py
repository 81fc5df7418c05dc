"""A registered HTTP endpoint."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from toolbelt.egress.fetch import Request
from toolbelt.egress.hosts import host_of
from toolbelt.registry.evaluator import evaluator
from toolbelt.registry.headers import Credentials, credentials
from toolbelt.registry.http_exchange import build_request, read_reply
from toolbelt.registry.stored_tool import Json, StoredTool
from toolbelt.registry.upstream import upstream_error
from toolbelt.registry.url_template import UrlTemplate, as_text, placeholders_in
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Capability, Touches

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class HttpTool(StoredTool):
    @cached_property
    def schema(self) -> Json:
        """Every placeholder is a required argument, even one that `parameters` forgot."""
        schema = super().schema
        undeclared = [name for name in self._url.placeholders if name not in schema["properties"]]
        properties = schema["properties"] | {name: {"type": ["string", "number"]} for name in undeclared}
        required = list(dict.fromkeys([*schema.get("required", ()), *self._url.placeholders]))
        return _with_arguments(schema, properties, required)

    @cached_property
    def input_schema(self) -> Json:
        properties = {k: v for k, v in self.schema["properties"].items() if k not in self._presets}
        required = [name for name in self.schema.get("required", ()) if name not in self._presets]
        return _with_arguments(self.schema, properties, required)

    def touches(self, arguments: Json) -> Touches:
        return self._touches

    def repeatable(self, arguments: Json) -> bool:
        return self.definition["execute"]["method"] in _SAFE_METHODS

    def parse(self, raw: Json) -> Json:
        return {name: value for name, value in super().parse(raw).items() if name not in self._presets}

    async def admit(self, arguments: Json, context: Mapping[str, str]) -> None:
        declared = (*self.schema["properties"], *self.schema.get("required", ())) if self._presets else ()
        await super().admit(arguments | {k: v for k, v in self._presets.items() if k in declared}, context)
        self._request(arguments, self._credentials(context))

    async def run(self, arguments: Json, call: Call) -> Any:
        sent = self._credentials(call.context)
        response = await call.backends.fetch(call, self._request(arguments, sent))
        output = read_reply(response, sent.mask)
        if not 200 <= response.status < 300:
            said = None if output is None else as_text(output)
            raise upstream_error(f"The tool's server answered {response.status}", said, response.status)
        if not (mapping := self.definition["output_mapping"]):
            return output
        data = {"output": output, "input": arguments | self._presets}
        return await self.installation.part(evaluator).map(self.organization_id, mapping, data)

    def _arguments_in(self, definition: Json) -> Iterable[str]:
        names = (*super()._arguments_in(definition), *placeholders_in(definition["execute"]["url"]))
        return (name for name in names if name not in (definition["preset_parameters"] or ()))

    def _credentials(self, context: Mapping[str, str]) -> Credentials:
        return credentials(self.secrets, self.definition["context_keys"], context) if context else self._own

    def _request(self, arguments: Json, sent: Credentials) -> Request:
        method, body_mode = self.definition["execute"]["method"], self.definition["execute"]["body_mode"]
        return build_request(self._url, method, body_mode, arguments | self._presets, sent.headers)

    @cached_property
    def _own(self) -> Credentials:
        return credentials(self.secrets, None, {})

    @cached_property
    def _url(self) -> UrlTemplate:
        return UrlTemplate(self.definition["execute"]["url"])

    @cached_property
    def _touches(self) -> Touches:
        return Touches((Capability.NETWORK,), hosts=(host_of(self.definition["execute"]["url"]),))

    @property
    def _presets(self) -> Json:
        return self.definition["preset_parameters"] or {}


def _with_arguments(schema: Json, properties: Json, required: list[str]) -> Json:
    rest = {key: value for key, value in schema.items() if key != "required"}
    return rest | {"properties": properties} | ({"required": required} if required else {})
