"""The declarations of the tools for mail between live sessions."""

from recalletta.mcp.tool_declarations.tool import Tool, boolean_field, string_field

INSTRUCTIONS = """\
To tell another running agent something that it must know, find it with `live_sessions` and call \
`send_message`."""

_OWN_ID = string_field(
    "Your own session's id, as given at its start. Needed only if you are asked for it."
)

TOOLS = (
    Tool(
        "live_sessions",
        "mail:live_sessions",
        "List the agents' sessions that are running now, and the latest on the user's other "
        "machines: id, state, agent, project and title.",
        {"project": string_field("Only this project's: owner/repo, its name or a folder.")},
    ),
    Tool(
        "send_message",
        "mail:send_message",
        "Send a short message to another live session, or to all others in a project. It may wake "
        "the receiver and cost it a turn, so send no thanks or acknowledgements.",
        {
            "text": string_field(
                "The message, understandable without your context. At most 8,000 bytes."
            ),
            "to": string_field("The receiving session's id."),
            "project": string_field(
                "Instead of `to`: owner/repo, a name or a folder (`.` is this one)."
            ),
            "own_id": _OWN_ID,
        },
        required=("text",),
        read_only=False,
    ),
    Tool(
        "read_inbox",
        "mail:read_inbox",
        "Read the messages that wait for this session. They also arrive by themselves, so do not "
        "poll. With `sent`, see whether your own are waiting or delivered.",
        {"sent": boolean_field("Show what this session has sent."), "own_id": _OWN_ID},
    ),
)
