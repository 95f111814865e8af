"""Checking a call's arguments against what its tool declares."""

import keyword
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from recalletta.errors import UsageError
from recalletta.mcp.tool_declarations.tool import Tool
from recalletta.model import Json
from recalletta.text import storable

_TYPES = {"string": str, "integer": Annotated[int, msgspec.Meta(ge=1)], "boolean": bool}


def check(tool: Tool, given: Mapping[str, Any]) -> Json:
    """Models send numbers for strings, strings for numbers and null for nothing: all pass.

    A name that is a Python keyword gains an underscore.
    """
    checked, takes = {}, f"call {tool.name} again; it takes {', '.join(tool.arguments)}"
    for name, field in tool.arguments.items():
        if (value := given.get(name)) is None:
            if name in tool.required:
                raise UsageError(f"`{name}` is missing.", fix=takes)
            continue
        if isinstance(value, str) or (field["type"] == "string" and type(value) in (int, float)):
            value = storable(str(value))
        parameter = name + "_" * keyword.iskeyword(name)
        try:
            checked[parameter] = msgspec.convert(value, _TYPES[str(field["type"])], strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"`{name}`: {error}.", fix=takes) from None
    return checked
