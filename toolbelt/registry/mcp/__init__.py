"""Toolbelt as an MCP client: of registered servers, and of its own endpoint for `toolbelt mcp`."""
