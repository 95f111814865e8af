"""Each tool's declaration agrees with its handler, to which only a string links it."""

import inspect
from typing import get_args

import pytest

from recalletta.mcp.dispatch import load_handler
from recalletta.mcp.tool_context import ToolContext
from recalletta.mcp.tool_declarations import TOOLS

TYPES = {"string": str, "integer": int, "boolean": bool}


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_declares_the_arguments_that_its_handler_takes(name):
    tool = TOOLS[name]
    handler = load_handler(tool)
    context, *parameters = inspect.signature(handler).parameters.values()
    assert (handler.__name__, context.annotation) == (name, ToolContext)
    assert [p.name.removesuffix("_") for p in parameters] == list(tool.arguments)
    assert tuple(p.name for p in parameters if p.default is p.empty) == tool.required
    for parameter, field in zip(parameters, tool.arguments.values(), strict=True):
        assert TYPES[field["type"]] in (parameter.annotation, *get_args(parameter.annotation))
