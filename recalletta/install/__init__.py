"""Installs our hooks, MCP server and skills in agents' settings, and checks and removes them."""
