"""The names, descriptions and schemas of the MCP tools. `tool_handlers` has their code.

The relay lists the tools without loading the server, so these modules import nothing else.
"""

from recalletta.mcp.tool_declarations import kb, mail, rules, sessions, tasks

# Codex and Claude Code always show this to the model, but a tool's description only on request.
INSTRUCTIONS = "\n".join(
    [
        sessions.INSTRUCTIONS,
        rules.INSTRUCTIONS,
        kb.INSTRUCTIONS,
        tasks.INSTRUCTIONS,
        mail.INSTRUCTIONS,
    ]
).strip()
TOOLS = {
    tool.name: tool
    for tool in (*sessions.TOOLS, *rules.TOOLS, *kb.TOOLS, *tasks.TOOLS, *mail.TOOLS)
}


def list_declarations() -> list[object]:
    """Return every tool as `tools/list` sends it."""
    return [tool.declaration for tool in TOOLS.values()]
