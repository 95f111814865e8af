"""The functions that run the MCP tools: each calls an action and words the result for an agent."""
