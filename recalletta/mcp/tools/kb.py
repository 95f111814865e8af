"""The tools for the knowledge base."""

from recalletta.mcp.tools.tool import Tool

INSTRUCTIONS = ""

TOOLS: tuple[Tool, ...] = ()
