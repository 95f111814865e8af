"""The declarations of the tools for the knowledge base, and of `forget`."""

from recalletta.mcp.tool_declarations.tool import Tool, boolean_field, integer_field, string_field

INSTRUCTIONS = """\
The knowledge base holds Markdown notes: `search` finds them too, and `read_entry` lists or reads \
them. Call `write_entry` when the user asks you to note something down for later sessions."""

TOOLS = (
    Tool(
        "read_entry",
        "kb:read_entry",
        "Read an entry of the knowledge base, a page at a time. Without a path, list this "
        "project's entries and the global ones.",
        {
            "path": string_field("The entry's path, or its id as shown."),
            "page": integer_field("Each page says how many there are. Default: 1."),
            "version": integer_field("An earlier version. Default: the current one."),
        },
    ),
    Tool(
        "write_entry",
        "kb:write_entry",
        "Save a Markdown note for later sessions of every agent, such as a decision, a how-to or a "
        "fact about this project. It replaces the whole text at that path, so read the entry "
        "first. Earlier versions are kept. A change to a pinned entry waits for the user.",
        {
            "path": string_field("Such as deploy/staging.md."),
            "text": string_field("The whole text, in Markdown."),
            "global": boolean_field("Write a global entry, which all projects share."),
            "version": integer_field(
                "The version that you read. If there is a later one, nothing is saved."
            ),
        },
        required=("path", "text"),
        read_only=False,
    ),
    Tool(
        "forget",
        "kb:forget",
        "Erase an entry with all its versions, or a past session, for good. It cannot be undone. "
        "Use it only when the user asks for just that. If it is pinned, this waits for the user.",
        {
            "id": string_field(
                "The entry's or session's id as shown, or an entry's path in this project."
            )
        },
        required=("id",),
        read_only=False,
        destructive=True,
    ),
)
