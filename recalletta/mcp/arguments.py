"""Validation of a tool call's arguments against the tool's declaration."""

import keyword
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from recalletta.errors import UsageError
from recalletta.mcp.tool_declarations.tool import Tool
from recalletta.model import Json
from recalletta.text import to_storable

_TYPES: dict[tuple[object, object], Any] = {  # by a field's type and minimum
    ("string", None): str,
    ("integer", 0): Annotated[int, msgspec.Meta(ge=0)],
    ("integer", 1): Annotated[int, msgspec.Meta(ge=1)],
    ("boolean", None): bool,
}


def validate_arguments(tool: Tool, arguments: Mapping[str, Any]) -> Json:
    """Return a call's arguments as keywords for the tool's handler, or raise `UsageError`.

    Models send numbers for strings, strings for numbers and null for nothing, and all are accepted.
    Undeclared arguments are dropped. A name that is a Python keyword gains an underscore.
    """
    checked = {}
    fix = f"call {tool.name} again; it takes {', '.join(tool.arguments)}"
    for name, field in tool.arguments.items():
        if (value := arguments.get(name)) is None:
            if name in tool.required:
                raise UsageError(f"`{name}` is missing.", fix=fix)
            continue
        if isinstance(value, str) or (field["type"] == "string" and type(value) in (int, float)):
            value = to_storable(str(value))
        parameter = f"{name}_" if keyword.iskeyword(name) else name
        expected = _TYPES[field["type"], field.get("minimum")]
        try:
            checked[parameter] = msgspec.convert(value, expected, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"`{name}`: {error}.", fix=fix) from None
    return checked
