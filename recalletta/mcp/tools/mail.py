"""The tools for messages between sessions."""

from recalletta.mcp.tools.tool import Tool

INSTRUCTIONS = ""

TOOLS: tuple[Tool, ...] = ()
