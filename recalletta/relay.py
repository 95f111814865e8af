"""`recalletta-mcp`."""
