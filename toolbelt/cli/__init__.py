"""The `toolbelt` command. Each module of `commands` holds a Typer `app`; only the one named is imported."""

import importlib
import pkgutil
import sys

import typer

from toolbelt.cli import commands
from toolbelt.errors import ToolbeltError


def main() -> None:
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else "")(prog_name="toolbelt")
    except ToolbeltError as error:
        sys.exit(f"toolbelt: {error.message}")


def build(wanted: str = "") -> typer.Typer:
    root = typer.Typer(
        help="Runs tools for AI agents in Docker sandboxes.",
        callback=lambda: None,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    modules = {
        module.name.replace("_", "-"): module.name
        for module in pkgutil.iter_modules(commands.__path__)
        if not module.name.startswith("_")
    }
    for name in [wanted] if wanted in modules else modules:
        app: typer.Typer = importlib.import_module(f"{commands.__name__}.{modules[name]}").app
        if len(app.registered_commands) == 1 and not (app.registered_callback or app.registered_groups):
            app.registered_commands[0].name = name
            root.add_typer(app)
        else:
            root.add_typer(app, name=name)
    return root
