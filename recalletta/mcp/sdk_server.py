"""The SDK's server, for a client that makes no handshake. It takes 0.5 s and 45 MiB to load."""

import io
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from recalletta import __version__
from recalletta.mcp.dispatch import NO_SUCH_TOOL, ToolDispatcher
from recalletta.mcp.tool_declarations import INSTRUCTIONS, TOOLS, list_declarations


def serve(dispatcher: ToolDispatcher, reader: BinaryIO, writer: BinaryIO) -> None:
    """Answer a relay's requests until it disconnects."""
    try:
        anyio.run(_run_server, _build_server(dispatcher), reader, writer)
    except* (OSError, anyio.BrokenResourceError):
        pass  # the relay left before its answer


async def _run_server(server: Server[Any], reader: BinaryIO, writer: BinaryIO) -> None:
    """Run the SDK's server over two binary files until the input ends."""
    lines = io.TextIOWrapper(reader, "utf-8", "replace", newline="\n")
    output = io.TextIOWrapper(writer, "utf-8", newline="\n")
    try:
        async with stdio_server(anyio.wrap_file(lines), anyio.wrap_file(output)) as (ins, outs):
            await server.run(ins, outs, server.create_initialization_options())
    finally:
        for wrapper in (lines, output):  # the files stay the caller's to close
            with suppress(OSError):
                wrapper.detach()


def _build_server(dispatcher: ToolDispatcher) -> Server[Any]:
    """Return an SDK server that lists our tools and passes their calls to the dispatcher."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool.model_validate(t) for t in list_declarations()]
        )

    async def call_tool(
        _: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (tool := TOOLS.get(request.name)):
            raise MCPError(types.INVALID_PARAMS, NO_SUCH_TOOL)
        result = await anyio.to_thread.run_sync(
            dispatcher.call_tool, tool, request.arguments or {}, request.meta or {}
        )
        return types.CallToolResult.model_validate(result.to_json())

    return Server(
        "recalletta",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
