"""Writes docs/tools.md and docs/settings.md from the code. A test fails when they are out of date."""

import importlib
import json
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, TypeAdapter
from pydantic.fields import FieldInfo

from toolbelt.settings import Section
from toolbelt.tools.definition import Tool
from toolbelt.tools.native import native_tools

ROOT = Path(__file__).parent.parent
GENERATED = "<!-- Written by scripts/reference.py. Edit the code, then run it. -->"


def cell(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "\\|")


def type_of(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(type_of(choice, definitions) for choice in schema["anyOf"])
    return (
        f"array of {type_of(schema['items'], definitions)}"
        if "items" in schema
        else schema.get("type", "any")
    )


def result_of(annotation: Any) -> str:
    if typing.get_origin(annotation) is list:
        return f"a list of {result_of(typing.get_args(annotation)[0])}"
    schema = TypeAdapter(annotation).json_schema(mode="serialization")
    shapes = [schema] if "properties" in schema else schema.get("$defs", {}).values()
    fields = [f"`{{{', '.join(shape['properties'])}}}`" for shape in shapes if "properties" in shape]
    return " or ".join(fields) or f"a JSON {schema.get('type', 'value')}"


def tool_section(tool: Tool[Any, Any]) -> Iterator[str]:
    schema = tool.input_schema
    yield f"## `{tool.id}`\n\n{tool.description}\n"
    if schema["properties"]:
        yield "| Argument | Type | Meaning |\n|---|---|---|"
        for name, argument in schema["properties"].items():
            required = " (required)" if name in schema.get("required", ()) else ""
            default = f" Default `{json.dumps(argument['default'])}`." if argument.get("default") else ""
            meaning = cell(argument.get("description", "") + default)
            yield f"| `{name}`{required} | {type_of(argument, schema.get('$defs', {}))} | {meaning} |"
        yield ""
    yield f"Returns {result_of(tool.result)}.\n"


def tools_page() -> str:
    tools = sorted((tool for tool in native_tools().values() if tool.listed), key=lambda tool: tool.id)
    introduction = (
        "`GET /api/v1/tools` gives the same definitions as JSON Schema. `file_read` is accepted for\n"
        "`file.read`, and so on. A `null` argument counts as absent.\n"
    )
    return "\n".join(
        [GENERATED, "# Tools\n", introduction, *(line for t in tools for line in tool_section(t))]
    )


def setting_row(name: str, field: FieldInfo) -> str:
    alias = field.validation_alias
    variable = str(alias.choices[0] if isinstance(alias, AliasChoices) else alias or f"toolbelt_{name}")
    default = "" if field.default_factory or field.default in (None, [], {}, "") else f"`{field.default}`"
    return f"| `{variable.upper()}` | {default} | {cell(field.description)} |"


def settings_page() -> str:
    for folder, package in ((".", "toolbelt"), ("api", "toolbelt_api"), ("workers", "toolbelt_workers")):
        for path in (ROOT / folder / package).rglob("*.py"):
            if re.search(r"^class \w+\(Section\)", path.read_text(), re.MULTILINE):
                importlib.import_module(".".join(path.relative_to(ROOT / folder).with_suffix("").parts))
    lines = [
        GENERATED,
        "# Settings\n",
        "Settings are environment variables. Give the API and the workers the same ones.",
    ]
    for section in sorted(
        Section.__subclasses__(), key=lambda section: (section.__name__ != "Settings", section.__doc__ or "")
    ):
        assert section.__doc__, f"{section.__name__} needs a docstring, which is its heading"
        lines.append(
            f"\n## {section.__doc__.partition('.')[0]}\n\n| Variable | Default | Meaning |\n|---|---|---|"
        )
        lines += [setting_row(name, field) for name, field in section.model_fields.items()]
    return "\n".join(lines) + "\n"


PAGES = {ROOT / "docs/tools.md": tools_page, ROOT / "docs/settings.md": settings_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
