"""Running one tool call. Whatever happens, the agent gets words that it can act on."""

import logging
import pkgutil
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from recalletta import config as settings
from recalletta.capture import spool
from recalletta.errors import RecallettaError
from recalletta.mcp.arguments import check
from recalletta.mcp.caller import Call, Caller
from recalletta.mcp.tool_declarations.tool import Tool
from recalletta.search.index import Index
from recalletta.store import database, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.text import block, head_and_tail, storable

_ERROR_LIMIT = 2000  # an error may quote an argument

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    text: str
    failed: bool = False
    receipt: str = ""


class Answerer:
    """Answers one relay's calls, from any thread. Settings are read afresh for each."""

    def __init__(self, caller: Caller, index: Index | None) -> None:
        """Without the daemon's `index`, nobody else is keeping the store up to date."""
        self._caller, self._index = caller, index

    def answer(self, tool: Tool, arguments: Mapping[str, Any], meta: Mapping[str, Any]) -> Answer:
        try:
            return self._run(tool, arguments, meta)
        except Exception as error:
            return Answer(
                block(head_and_tail(storable(_explain(tool, error)), _ERROR_LIMIT)), failed=True
            )

    def _run(self, tool: Tool, arguments: Mapping[str, Any], meta: Mapping[str, Any]) -> Answer:
        caller, checked = self._caller, check(tool, arguments)
        config = settings.load(caller.environment)
        with Store() as store:
            if refusal := visibility.refusal(store, config, caller.cwd):
                return Answer(block(refusal))
            if self._index is None:
                with suppress(sqlite3.OperationalError):  # locked or full, it can still be read
                    spool.drain(store)
            running = tuple(
                s for own in caller.sessions(meta) for s in sessions.ancestry(store, own)
            )
            call = Call(store, config, self._index or Index(), caller.cwd, running, caller)
            text = pkgutil.resolve_name(f"{__package__}.tool_handlers.{tool.function}")(
                call, **checked
            )
            return Answer(storable(text), receipt=call.receipt)


def _explain(tool: Tool, error: Exception) -> str:
    cause = database.describe(error)
    if isinstance(error, sqlite3.Error | RecallettaError):
        return cause
    log.error("MCP %s: %s", tool.name, cause)
    return f"{tool.name} failed: {cause}. Stored sessions are safe.\nNext: recalletta doctor"
