"""Pydantic's schemas and errors, worded for a model."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema


class _PlainSchema(GenerateJsonSchema):
    """An optional argument is one that may be left out, so `null` and titles are noise."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def input_schema(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    schema = adapter.json_schema(schema_generator=_PlainSchema)
    return {"properties": {}} | {k: v for k, v in schema.items() if k not in ("title", "description")}


def explain(error: ValidationError, noun: str) -> str:
    """Name each fault without quoting the input, which may hold a secret."""
    return "; ".join(explain_one(fault, noun) for fault in error.errors(include_input=False)[:5])


def explain_one(fault: ErrorDetails, noun: str) -> str:
    name = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "missing":
        return f"Missing '{name}' {noun}"
    reason = fault["msg"].removeprefix("Value error, ")
    return f"Invalid '{name}' {noun}: {reason}" if name else reason
