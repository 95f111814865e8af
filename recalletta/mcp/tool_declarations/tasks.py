"""The declarations of the tools for maintenance tasks."""

from recalletta.mcp.tool_declarations.tool import Tool, string_field

INSTRUCTIONS = """\
Call `claim_task` and then `complete_task` only when the start context mentions a memory backlog, \
or the user asks."""

TOOLS = (
    Tool(
        "claim_task",
        "tasks:claim_task",
        "Take the next memory maintenance task of this project, such as finding the rules in a "
        "prompt of the user's. Returns its id, what to do and the material.",
        {},
        read_only=False,
    ),
    Tool(
        "complete_task",
        "tasks:complete_task",
        "Hand in the answer to a task from claim_task. It can make no rule active.",
        {
            "id": string_field("The task's id."),
            "answer": string_field("A string that holds the JSON which the task asked for."),
        },
        required=("id", "answer"),
        read_only=False,
    ),
)
