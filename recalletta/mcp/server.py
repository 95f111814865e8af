"""The MCP server for one relay. The SDK is slow to load, so only a first relay imports this."""

import io
import json
import logging
import sqlite3
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from recalletta import __version__, agents
from recalletta.errors import RecallettaError
from recalletta.install import auto_hooks, upgrade
from recalletta.mail import agent_process, ipc
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import INSTRUCTIONS, TOOLS, list_declarations
from recalletta.search.index import Index
from recalletta.store import mcp_registrations
from recalletta.store.database import Store

_BUSY_SECONDS = 0.3

log = logging.getLogger(__name__)


def serve(reader: BinaryIO, writer: BinaryIO, index: Index | None) -> None:
    """Read a relay's header line, then answer its MCP requests until it disconnects.

    Before answering, record that the calling agent has our tools, and install its hooks if it lacks
    them. `index` is the daemon's, or None outside the daemon.
    """
    if not (header := reader.readline()).endswith(b"\n"):
        return
    fields = json.loads(header)  # a relay of another version may send more or fewer fields
    caller = Caller(
        **{name: fields[name] for name in Caller.__dataclass_fields__ if name in fields}
    )
    _register_caller(caller)  # no agent waits: the relay has answered its handshake
    try:
        anyio.run(_run_server, _build_server(ToolDispatcher(caller, index)), reader, writer)
    except* (OSError, anyio.BrokenResourceError):
        pass  # the relay left before its answer


def serve_in_relay(reader: BinaryIO, writer: BinaryIO) -> None:
    """Serve MCP from inside the relay's process, when there is no daemon.

    First set up logging to stderr, and repair the agents' settings that an earlier release
    installed.
    """
    logging.basicConfig(format="recalletta: %(message)s")
    logging.getLogger("recalletta").setLevel(logging.INFO)
    if done := upgrade.upgrade_installation():  # a daemon does this when it starts
        log.info("MCP: %s", done)
    serve(reader, writer, None)


def _register_caller(caller: Caller) -> None:
    """Record that the calling agent has our tools, and install its hooks if it lacks them."""
    host = (
        None if caller.agent else agent_process.find_nearest(caller.parent, agents.AGENTS.values())
    )
    agent = host.agent if host else caller.agent or None
    if done := auto_hooks.ensure_hooks(agent, caller.cwd, caller.environment):
        log.info("MCP: %s", done)
    if agent and caller.cwd:
        with suppress(RecallettaError, sqlite3.Error, OSError), Store(_BUSY_SECONDS) as store:
            mcp_registrations.add(store, agent, caller.cwd)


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
            raise MCPError(
                types.INVALID_PARAMS, f"No such tool. The tools are: {', '.join(TOOLS)}."
            )
        text, failed, receipt = await anyio.to_thread.run_sync(
            dispatcher.call_tool, tool, request.arguments or {}, request.meta or {}
        )
        return types.CallToolResult(
            content=[types.TextContent(text=text)],
            is_error=failed,
            _meta={ipc.RECEIPT_KEY: receipt} if receipt else None,
        )

    return Server(
        "recalletta",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
