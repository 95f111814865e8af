"""The MCP server for one relay.

Once the relay has made the handshake, only tool calls are left, and `tool_calls` answers those. Any
other client gets the SDK, which would double the daemon's memory if every client did.
"""

import json
import logging
import sqlite3
from contextlib import suppress
from io import BufferedReader
from typing import BinaryIO, cast

from recalletta import agents
from recalletta.errors import RecallettaError
from recalletta.install import auto_hooks, upgrade
from recalletta.mail import agent_process
from recalletta.mcp import tool_calls, transport
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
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
    dispatcher = ToolDispatcher(caller, index)
    if transport.HANDSHAKE_ID.encode() in cast(BufferedReader, reader).peek().partition(b"\n")[0]:
        tool_calls.serve(dispatcher, reader, writer)
    else:
        from recalletta.mcp import sdk_server

        sdk_server.serve(dispatcher, reader, writer)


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
