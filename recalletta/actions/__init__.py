"""What a user can do, with plain arguments and typed results. The CLI, MCP and dashboard call it."""
