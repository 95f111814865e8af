"""The workers that learn rules, send tasks to a provider and clean up, each in its own thread."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable

from recalletta import config, times
from recalletta.config import Config
from recalletta.context import delivery_log
from recalletta.daemon.workers.worker import Worker
from recalletta.maintenance import cleanup, dispatcher, task_planner
from recalletta.rules import from_prompts
from recalletta.store import meta, tasks
from recalletta.store.database import Store
from recalletta.text import plural

_IDLE_SECONDS = 30.0
_HOOK_SECONDS = 0.05  # lets the hook be answered first: Python runs one thread at a time
_DEBOUNCE = 3 * times.SECOND
_MAX_QUEUED_PROMPTS = 100  # any beyond these are found in their transcripts
_LAST_FULL_RUN = meta.Key[int]("dispatched_at", 0)

log = logging.getLogger(__name__)


class Maintainer:
    """The three maintenance workers, and the queue of prompts that hooks have seen."""

    def __init__(self, on_stored: Callable[[Iterable[str]], None]) -> None:
        """Create the workers that learn, dispatch and clean up, unstarted, and an empty prompt
        queue.

        `on_stored` is called after a cleanup has removed sessions.
        """
        self.learner = Worker("learn", self._learn_rules)
        self._dispatcher = Worker("dispatch", self._dispatch_tasks)
        self.workers = [self.learner, self._dispatcher, Worker("cleanup", self._clean_up)]
        self._on_stored = on_stored
        self._prompts: deque[tuple[Config, from_prompts.UserPrompt]] = deque(
            maxlen=_MAX_QUEUED_PROMPTS
        )
        self._cleaned_at: float | None = None

    def submit_prompt(self, settings: Config, prompt: from_prompts.UserPrompt) -> None:
        """Queue a prompt to be checked for rules, and wake the worker that checks it."""
        self._prompts.append((settings, prompt))
        self.learner.wake()

    def _learn_rules(self, store: Store) -> float:
        """Turn new prompts, from hooks and the store, into tasks; return the seconds until the next
        run.

        It also reconciles pulled rules, extracts rules from the English prompts that no provider
        will read, and wakes the dispatch worker if prompts wait for a provider that is ready.
        """
        if self._prompts:
            time.sleep(_HOOK_SECONDS)
        while self._prompts:
            from_prompts.queue_hook_prompt(store, *self._prompts.popleft())
        settings = config.load()
        from_prompts.reconcile_pulled_rules(store, settings)
        from_prompts.queue_stored_prompts(store, settings)
        has_provider = dispatcher.is_ready(store, settings)
        from_prompts.extract_english(store, settings, expects_provider=has_provider)
        if has_provider and tasks.list_pending_extractions(store):
            self._dispatcher.wake()
        return _IDLE_SECONDS

    def _dispatch_tasks(self, store: Store) -> float:
        """Send a batch of due tasks to the provider, and return the seconds until the next run.

        Do nothing unless the provider is ready. Prompts go as they come, once the latest is three
        seconds old. Other tasks are queued and sent once per interval, and the time of that run is
        stored. The outcome is logged, and the learning worker is woken after a batch.
        """
        settings = config.load()
        now = times.now()
        if not dispatcher.is_ready(store, settings):
            return _IDLE_SECONDS
        interval = settings.dispatcher_interval_seconds * times.SECOND
        is_full_run = not 0 <= now - _LAST_FULL_RUN.get(store) < interval
        if is_full_run:
            task_planner.queue_needed_tasks(store)
        due = tasks.list_due(store, now, all_kinds=is_full_run)
        chosen = dispatcher.filter_sendable(store, settings, due)[
            : settings.dispatcher_max_tasks_per_run
        ]
        ages = (now - task.created_at for task in chosen if task.kind == tasks.EXTRACT)
        youngest = min(ages, default=_DEBOUNCE)
        if 0 <= youngest < _DEBOUNCE:  # more prompts may follow, and can go in the same run
            return (_DEBOUNCE - youngest) / times.SECOND
        report = dispatcher.run(store, settings, chosen)
        if report.done:
            log.info("%s did %s", settings.maintenance_provider, plural(len(report.done), "task"))
        if report.stopped_by:
            log.warning("%s Its tasks are kept.", report.stopped_by)
        elif is_full_run:
            _LAST_FULL_RUN.set(store, now)
        if chosen:
            self.learner.wake()  # for English prompts that failed, and prompts that did not fit
        return min(_IDLE_SECONDS, settings.dispatcher_interval_seconds)

    def _clean_up(self, store: Store) -> float:
        """Run the routine cleanup if it is enabled and due, and return the seconds until the next
        check.

        This also deletes old delivery logs. If sessions past the retention period were removed, it
        logs their number and calls `on_stored`.
        """
        settings = config.load()
        now = time.monotonic()
        interval = settings.maintenance_interval_seconds
        is_due = self._cleaned_at is None or now - self._cleaned_at >= interval
        if settings.maintenance_enabled and is_due:
            self._cleaned_at = now
            delivery_log.delete_old()
            if removed := cleanup.run(store, settings, is_routine=True).sessions:
                log.info("the retention period removed %s", plural(len(removed), "session"))
                self._on_stored(())
        return min(_IDLE_SECONDS, interval)
