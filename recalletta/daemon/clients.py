"""The daemon's side of hooks and MCP relays, and how long it has been without any."""

import time
from collections.abc import Callable, Iterable
from typing import BinaryIO

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import injection
from recalletta.daemon.workers.capture import Capturer
from recalletta.daemon.workers.digest import Digester
from recalletta.daemon.workers.injection_log import Noter
from recalletta.daemon.workers.maintenance import Maintainer
from recalletta.daemon.workers.monitor import Monitor
from recalletta.hooks import handler, teaching
from recalletta.model import stable_id
from recalletta.search.index import Index
from recalletta.store.database import Store


class Clients:
    def __init__(
        self,
        index: Index,
        capturer: Capturer,
        monitor: Monitor,
        maintainer: Maintainer,
        digester: Digester,
        on_stored: Callable[[Iterable[str]], None],
    ) -> None:
        self._index, self._capturer, self._monitor = index, capturer, monitor
        self._maintainer, self._on_stored = maintainer, on_stored
        self._digester, self.noter = digester, Noter()
        self._relays: set[BinaryIO] = set()
        self._seen_at = time.monotonic()

    def quiet_seconds(self) -> float:
        return time.monotonic() - self._seen_at

    def idle_seconds(self) -> float:
        return 0 if self._relays else self.quiet_seconds()

    def hook(self, request: bytes) -> bytes:
        self._seen_at = time.monotonic()
        answer = handler.answer(request, self._enqueue, self._speak, self._capturer.worker.error)
        if answer.startswith(b"pre-compact"):
            self._on_stored(())
        return answer

    def mcp(self, reader: BinaryIO, writer: BinaryIO) -> None:
        self._relays.add(reader)
        try:
            from recalletta.mcp import server  # seconds and tens of MiB, so only when asked for

            server.serve(reader, writer, self._index)
        finally:
            self._seen_at = time.monotonic()
            self._relays.discard(reader)

    def _enqueue(self, agent: Agent, call: HookCall) -> None:
        """The monitor follows the spool anyway; a finished turn should not wait for its next look."""
        ends_turn = call.kind in ("turn-end", "end")
        self._digester.note_hook(stable_id(agent.name, call.session_id), ends_turn=ends_turn)
        if ends_turn:
            for path in filter(agent.transcripts.is_transcript, call.transcripts):
                self._capturer.submit(agent, path)
            if not call.transcripts:
                self._monitor.worker.wake()

    def _speak(self, store: Store, agent: Agent, call: HookCall, settings: Config) -> str:
        context = injection.give(store, self._index, settings, agent, call, self.noter.note)
        if prompt := teaching.prompt_of(store, settings, agent, call):
            self._maintainer.notice(settings, prompt)
        return context
