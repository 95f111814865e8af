"""The tools for maintenance tasks."""

from recalletta.mcp.tools.tool import Tool

INSTRUCTIONS = ""

TOOLS: tuple[Tool, ...] = ()
