"""The worker that triggers capture: on process exits, file events, rescans and hooks' spool."""

import logging
import math
import time

from recalletta import agents, config
from recalletta.actions.daemon_control import list_watched_agents
from recalletta.agents.base import Agent
from recalletta.capture import discovery, pauses, spool
from recalletta.capture.file_watcher import FileWatcher
from recalletta.capture.process_monitor import ProcessMonitor
from recalletta.config import Config
from recalletta.daemon.workers.capture import Capturer
from recalletta.daemon.workers.worker import Worker
from recalletta.hooks import handler
from recalletta.store import pause_periods
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.projects import inheritance

_TICK_SECONDS = 2.0
_START_SLACK_MS = 5000  # neither a process's start nor a file's time is exact

log = logging.getLogger(__name__)


class Monitor:
    """Finds transcripts that may have changed, and submits them to the capturer."""

    def __init__(self, settings: Config, capturer: Capturer) -> None:
        """Create the worker, which is not started yet, and the process monitor.

        No agent or file is watched until the worker's first run.
        """
        self.worker = Worker("monitor", self._check_triggers)
        self.agents: list[Agent] = []
        self._settings = settings
        self._capturer = capturer
        self._processes = ProcessMonitor()
        self._watcher: FileWatcher | None = None
        self._roots: dict[str, Agent] = {}
        self._policy: Policy | None = None
        self._ended_periods = 0
        self._poll_at = self._rescan_at = 0.0

    def close(self) -> None:
        """Stop watching for file events."""
        if self._watcher:
            self._watcher.close()

    def _check_triggers(self, store: Store) -> float:
        """Submit the transcripts that the spool, a rescan or an ended process points to, for
        capture.

        It also updates the watched agents and the file watcher, records changes of the privacy
        policy, passes privacy flags on to nested projects, and replays unanswered hook requests. A
        change of policy or of transcript folders causes a rescan. At the start, and after a change of
        policy, the transcripts that an older parser read are submitted too. Return the seconds until the next
        check.
        """
        settings = self._settings
        now = time.monotonic()
        watched_agents = [
            agents.AGENTS[name] for name in list_watched_agents(store) if name in agents.AGENTS
        ]
        if watched_agents != self.agents:
            log.info("watching %s", ", ".join(agent.name for agent in watched_agents) or "no agent")
            self.agents = watched_agents
        roots = {
            root: agent
            for agent in watched_agents
            for root in discovery.list_saved_roots(store, agent)
        }
        policy = pauses.sync_periods(store, config.load())
        if (ended := pause_periods.count_ended(store)) != self._ended_periods:
            self._ended_periods = ended
            self._policy = None  # a pause may have begun and ended since the last check
        if policy != self._policy:  # a hook may have failed even to spool, as on a full disk
            for agent in agents.AGENTS.values():
                for root in spool.list_hooked_roots(store, agent):
                    self._capturer.submit(agent, root)
            self._capturer.submit_outdated(discovery.find_outdated(store))
        inheritance.refresh(store)
        handler.replay_unanswered()
        if not policy.paused:
            for agent, path in spool.find_unread(store):
                self._capturer.submit(agent, path)
        # Starting, a new agent and the end of a pause all leave something to catch up on.
        if (roots, policy) != (self._roots, self._policy) or now >= self._rescan_at:
            self._roots = roots
            self._policy = policy
            self._rescan_at = now + (settings.monitor_rescan_seconds or math.inf)
            for root, agent in roots.items():
                self._capturer.submit(agent, root)
        if settings.monitor_watch_files and (roots or self._watcher):
            self._watcher = self._watcher or FileWatcher(self._capturer.submit)
            self._watcher.watch_roots(roots)
        if now >= self._poll_at:
            self._poll_at = now + (settings.monitor_poll_seconds or math.inf)
            if settings.monitor_poll_seconds and watched_agents:
                self._poll_processes(store)
        return max(0, min(self._poll_at, self._rescan_at, now + _TICK_SECONDS) - time.monotonic())

    def _poll_processes(self, store: Store) -> None:
        """Submit the transcripts that changed during each agent process that has just ended."""
        for window in self._processes.poll(store, self.agents):
            for root, agent in self._roots.items():
                if agent.name == window.agent:
                    self._capturer.submit(agent, root, window.opened_at - _START_SLACK_MS)
