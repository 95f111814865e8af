"""Running one tool call, and turning any error into text that the agent can act on."""

import logging
import pkgutil
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from recalletta import config as settings
from recalletta.capture import spool
from recalletta.errors import RecallettaError
from recalletta.mail import ipc
from recalletta.mcp.arguments import validate_arguments
from recalletta.mcp.caller import Caller
from recalletta.mcp.tool_context import ToolContext
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.mcp.tool_declarations.tool import Tool
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store import database, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.text import to_storable, truncate_middle, wrap_in_block

NO_SUCH_TOOL = f"No such tool. The tools are: {', '.join(TOOLS)}."
_MAX_ERROR_CHARACTERS = 2000  # an error may quote an argument

log = logging.getLogger(__name__)


class ToolResult(NamedTuple):
    """The text that a tool call returns to the agent."""

    text: str
    failed: bool = False
    receipt: str = ""  # acknowledges the mail in `text`

    def to_json(self) -> Json:
        """Return the result of MCP's `tools/call`, with any receipt for the relay."""
        result = {"content": [{"type": "text", "text": self.text}], "isError": self.failed}
        return result | ({"_meta": {ipc.RECEIPT_KEY: self.receipt}} if self.receipt else {})


class ToolDispatcher:
    """Runs one relay's tool calls, from any thread. Settings are read afresh for each call."""

    def __init__(self, caller: Caller, index: Index | None) -> None:
        """Keep the caller and the daemon's index. With no index, each call first ingests the hooks'
        spool.
        """
        self._caller = caller
        self._index = index

    def call_tool(
        self, tool: Tool, arguments: Mapping[str, Any], meta: Mapping[str, Any]
    ) -> ToolResult:
        """Run a tool and return its result. An exception becomes a failed result."""
        try:
            return self._run(tool, arguments, meta)
        except Exception as error:
            text = truncate_middle(to_storable(_format_error(tool, error)), _MAX_ERROR_CHARACTERS)
            return ToolResult(wrap_in_block(text), failed=True)

    def _run(self, tool: Tool, arguments: Mapping[str, Any], meta: Mapping[str, Any]) -> ToolResult:
        """Validate the arguments, run the tool's handler with a fresh store and settings, and
        return its result.

        While memory is paused or the caller's folder is excluded, return a refusal instead. Without
        a daemon, first ingest the hooks' spool. `meta` is the call's `_meta`, which may name its
        session.
        """
        caller = self._caller
        keywords = validate_arguments(tool, arguments)
        config = settings.load(caller.environment)
        with Store() as store:
            if refusal := visibility.refusal_message(store, config, caller.cwd):
                return ToolResult(wrap_in_block(refusal))
            if self._index is None:
                with suppress(sqlite3.OperationalError):  # a locked or full store can still be read
                    spool.drain(store)
            running = tuple(
                ancestor
                for session_id in caller.session_ids(meta)
                for ancestor in sessions.lineage_ids(store, session_id)
            )
            context = ToolContext(
                store, config, self._index or Index(), caller.cwd, running, caller
            )
            text = load_handler(tool)(context, **keywords)
            return ToolResult(to_storable(text), receipt=context.receipt)


def load_handler(tool: Tool) -> Callable[..., str]:
    """Import and return the function that runs a tool."""
    handler: Callable[..., str] = pkgutil.resolve_name(
        f"{__package__}.tool_handlers.{tool.handler}"
    )
    return handler


def _format_error(tool: Tool, error: Exception) -> str:
    """Return an error's message for the agent, and log the error if it was unforeseen."""
    cause = database.describe_error(error)
    if isinstance(error, sqlite3.Error | RecallettaError):
        return cause
    log.error("MCP %s: %s", tool.name, cause)
    return f"{tool.name} failed: {cause}. Stored sessions are safe.\nNext: recalletta doctor"
