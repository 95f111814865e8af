"""The tools for the user's rules."""

from recalletta.mcp.tools.tool import Tool

INSTRUCTIONS = ""

TOOLS: tuple[Tool, ...] = ()
