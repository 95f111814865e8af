"""The tools that agents get, and what they are told about them.

A new tool is a function and a row of a table. The relay lists them, so these import nothing else.
"""

from recalletta.mcp.tool_declarations import kb, mail, rules, sessions, tasks

# Codex and Claude Code show the model this, and a tool's description only once it asks.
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


def declared() -> list[object]:
    return [tool.declaration for tool in TOOLS.values()]
