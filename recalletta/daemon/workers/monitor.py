"""The triggers of capture: processes that end, file events, rescans and what hooks spooled."""

import logging
import math
import time

from recalletta import agents, config
from recalletta.actions.daemon_control import watched
from recalletta.agents.base import Agent
from recalletta.capture import discovery, pauses, spool
from recalletta.capture.file_watcher import Watcher
from recalletta.capture.process_monitor import ProcessMonitor
from recalletta.config import Config
from recalletta.daemon.workers.capture import Capturer
from recalletta.daemon.workers.worker import Worker
from recalletta.hooks import handler
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.projects import inheritance

_TICK_SECONDS = 2.0
_START_SLACK_MS = 5000  # neither a process's start nor a file's time is exact

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, settings: Config, capturer: Capturer) -> None:
        self.worker = Worker("monitor", self._tick)
        self.agents: list[Agent] = []
        self._settings, self._capturer = settings, capturer
        self._processes = ProcessMonitor()
        self._watcher: Watcher | None = None
        self._roots: dict[str, Agent] = {}
        self._policy: Policy | None = None
        self._poll_at = self._rescan_at = 0.0

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _tick(self, store: Store) -> float:
        settings, now = self._settings, time.monotonic()
        present = [agents.AGENTS[name] for name in watched(store) if name in agents.AGENTS]
        if present != self.agents:
            log.info("watching %s", ", ".join(agent.name for agent in present) or "no agent")
            self.agents = present
        roots = {root: agent for agent in present for root in discovery.saved_roots(store, agent)}
        rules = pauses.reconcile(store, config.load())
        if rules != self._policy:  # a hook may have failed even to spool, as on a full disk
            for agent in agents.AGENTS.values():
                for root in spool.hooked_roots(store, agent):
                    self._capturer.submit(agent, root)
        inheritance.catch_up(store)
        handler.replay_unanswered()
        for agent, path in () if rules.paused else spool.due(store):
            self._capturer.submit(agent, path)
        # Starting, a new agent and the end of a pause all leave something to catch up on.
        if (roots, rules) != (self._roots, self._policy) or now >= self._rescan_at:
            self._roots, self._policy = roots, rules
            self._rescan_at = now + (settings.monitor_rescan_seconds or math.inf)
            for root, agent in roots.items():
                self._capturer.submit(agent, root)
        if settings.monitor_watch_files and (roots or self._watcher):
            self._watcher = self._watcher or Watcher(self._capturer.submit)
            self._watcher.follow(roots)
        if now >= self._poll_at:
            self._poll_at = now + (settings.monitor_poll_seconds or math.inf)
            if settings.monitor_poll_seconds and present:
                self._poll(store)
        return max(0, min(self._poll_at, self._rescan_at, now + _TICK_SECONDS) - time.monotonic())

    def _poll(self, store: Store) -> None:
        for window in self._processes.poll(store, self.agents):
            for root, agent in self._roots.items():
                if agent.name == window.agent:
                    self._capturer.submit(agent, root, window.opened_at - _START_SLACK_MS)
