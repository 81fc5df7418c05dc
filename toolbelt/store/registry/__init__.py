"""The registry's tables. Importing this package defines them all, as `schema.metadata` needs."""

from toolbelt.store.registry import agents, projects, scripts, tools

__all__ = ["agents", "projects", "scripts", "tools"]
