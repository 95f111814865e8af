"""The daemon's side of its clients: it serves hooks, commands and MCP relays, and tracks idleness."""

import importlib
import time
from contextlib import suppress
from typing import BinaryIO

from recalletta import hook_log
from recalletta.daemon import priority
from recalletta.daemon.runner_process import RunnerProcess
from recalletta.daemon.store_pool import StorePool
from recalletta.hooks import handler
from recalletta.hooks.result import HookResult
from recalletta.hooks.runtime import Runtime
from recalletta.search.index import Index

# What a first hook or tool call would otherwise import, which on a busy machine takes a second.
_PRELOADED = (
    *("recalletta.context.injection", "recalletta.hooks.mail", "recalletta.hooks.unattended"),
    *("git", "recalletta.context.tool_hints", "recalletta.mcp.server"),
)


def preload() -> None:
    """Import the code that answers hooks and tool calls. A failure is left for its user to meet."""
    for name in _PRELOADED:
        with suppress(ImportError):
            importlib.import_module(name)


class Clients:
    """The hooks, commands and MCP relays that use the daemon, and when the last of them did."""

    def __init__(self, index: Index) -> None:
        """Keep the daemon's search index, and start counting idle time from now, with no relay."""
        self._index = index
        self._relays: set[BinaryIO] = set()
        self.stores = StorePool()
        self._runner = RunnerProcess()
        self._seen_at = time.monotonic()

    def seconds_since_last_client(self) -> float:
        """Return the seconds since a hook last called or a relay last disconnected."""
        return time.monotonic() - self._seen_at

    def seconds_idle(self) -> float:
        """Return the seconds that the daemon has had no client: 0 while a relay is connected."""
        return 0 if self._relays else self.seconds_since_last_client()

    def handle_hook(self, request: bytes, capture_error: str | None) -> HookResult:
        """Reset the idle time, handle a hook's request with the daemon's index, and return the
        result.

        The caller schedules its follow-ups. `capture_error` says why the daemon cannot store
        transcripts at present, or is None if it can.
        """
        self._seen_at = time.monotonic()
        runtime = Runtime(
            index=self._index, open_store=self.stores.borrow, capture_error=capture_error
        )
        with priority.pause_workers(), runtime:
            result = handler.handle(request, runtime)
        if result.outcome != hook_log.OK:  # the fault may lie in a connection
            self.stores.close()
        return result

    def serve_command(self, reader: BinaryIO, writer: BinaryIO) -> None:
        """Reset the idle time, and pass a command's connection to the runner."""
        self._seen_at = time.monotonic()
        self._runner.serve(reader, writer)

    def serve_mcp(self, reader: BinaryIO, writer: BinaryIO) -> None:
        """Run an MCP server for one relay's connection, until the relay disconnects.

        The daemon does not count as idle meanwhile, and its idle time restarts afterwards.
        """
        self._relays.add(reader)
        try:
            from recalletta.mcp import server

            server.serve(reader, writer, self._index)
        finally:
            self._seen_at = time.monotonic()
            self._relays.discard(reader)
