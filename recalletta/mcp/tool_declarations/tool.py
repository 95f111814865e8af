"""How a tool is declared."""

Field = dict[str, object]

EVERY_PROJECT = "all"


class Tool:
    """`function` is `module:name` in `recalletta.mcp`. It takes a `caller.Call` and then the
    arguments, with their defaults, and returns a `text.block`.
    """

    def __init__(
        self,
        name: str,
        function: str,
        description: str,
        arguments: dict[str, Field],
        required: tuple[str, ...] = (),
        *,
        read_only: bool = True,
        destructive: bool = False,
    ) -> None:
        self.name, self.function = name, function
        self.arguments, self.required = arguments, required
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


# One plain type each: some models' APIs refuse references and unions.
def text(description: str) -> Field:
    return {"type": "string", "description": description}


def count(description: str) -> Field:
    return {"type": "integer", "minimum": 1, "description": description}


def flag(description: str) -> Field:
    return {"type": "boolean", "description": description}
