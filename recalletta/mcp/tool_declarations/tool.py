"""The `Tool` class, and the schemas of a tool's arguments."""

Field = dict[str, object]

EVERY_PROJECT = "all"


class Tool:
    """The declaration of one tool.

    `handler` is `module:function` in `recalletta.mcp.tool_handlers`. That function takes a
    `ToolContext` and then the arguments, with their defaults, and returns a `text.wrap_in_block`.
    """

    def __init__(
        self,
        name: str,
        handler: str,
        description: str,
        arguments: dict[str, Field],
        required: tuple[str, ...] = (),
        *,
        read_only: bool = True,
        destructive: bool = False,
    ) -> None:
        """Keep the tool's name, handler and arguments, and build its declaration for `tools/list`.

        `read_only` and `destructive` are only hints to the agent.
        """
        self.name = name
        self.handler = handler
        self.arguments = arguments
        self.required = required
        self.declaration = {
            "name": name,
            "description": description,
            "inputSchema": {"type": "object", "properties": arguments, "required": [*required]},
            "annotations": {
                "readOnlyHint": read_only,
                "destructiveHint": destructive,
                "openWorldHint": False,
            },
        }


# Each argument has one plain type, since some models' APIs refuse references and unions.
def string_field(description: str) -> Field:
    """Return the schema of a string argument."""
    return {"type": "string", "description": description}


def integer_field(description: str, *, allows_zero: bool = False) -> Field:
    """Return the schema of an integer argument, which is positive unless it `allows_zero`."""
    return {"type": "integer", "minimum": 0 if allows_zero else 1, "description": description}


def boolean_field(description: str) -> Field:
    """Return the schema of a boolean argument."""
    return {"type": "boolean", "description": description}
