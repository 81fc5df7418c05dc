from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from toolbelt.cli.connected import AsJson, connected
from toolbelt.cli.display import print_fields, print_json, print_table, shortened
from toolbelt.errors import NotFound

if TYPE_CHECKING:
    from toolbelt.client import Client, Tool

app = typer.Typer()


@app.command()
@connected("project_id", "agent_id")
def tools(
    client: "Client",
    tool: Annotated[str | None, typer.Argument(help="Show this tool's arguments.")] = None,
    format: Annotated[
        Literal["anthropic", "openai", "openai-responses"] | None,
        typer.Option(help="Print definitions for this model API."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the tools, or describe one."""
    if format:
        print_json(client.tool_definitions(format, *filter(None, [tool]), deferred=True))
        return
    listed = client.list_tools(deferred=True)
    if not tool:
        columns = {"TOOL": lambda t: t.id, "DOES": lambda t: shortened(t.description.partition(". ")[0], 100)}
        print_table(listed, as_json, "No tools.", columns)
    elif not (found := next((each for each in listed if each.id == tool), None)):
        raise NotFound(f"Unknown tool: {tool!r}. `toolbelt tools` lists them")
    elif as_json:
        print_json(found)
    else:
        _describe(found)


def _describe(tool: "Tool") -> None:
    required = tool.input_schema.get("required", ())
    properties = tool.input_schema.get("properties", {}).items()
    arguments = [(f"  {name}", _argument(schema, name in required)) for name, schema in properties]
    print_fields([(tool.id, tool.description), *arguments])


def _argument(schema: Any, required: bool) -> str:
    schema = schema if isinstance(schema, dict) else {}
    kind = " | ".join(map(str, schema.get("enum", ()))) or schema.get("type", "any")
    return f"({kind}{', required' if required else ''}) {schema.get('description', '')}"
