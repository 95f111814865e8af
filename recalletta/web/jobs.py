"""The dashboard's background jobs: indexing, maintenance and set-up. Ctrl-C loses nothing of them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recalletta import config
from recalletta.actions import daemon_control, history_import, install
from recalletta.capture import importer
from recalletta.maintenance import dispatcher
from recalletta.model import Json
from recalletta.search.index import Index, Progress
from recalletta.store.database import Store, describe_error
from recalletta.text import to_storable

log = logging.getLogger(__name__)


class _Job:
    """Work that runs in a thread, one run at a time. Any requests during a run cause one more run."""

    def __init__(self) -> None:
        """Set the job up as idle, with no run requested. No thread starts yet."""
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._is_requested = False

    def request_run(self, wait: float = 0) -> bool:
        """Start or schedule a run, and return whether it finished within `wait` seconds."""
        with self._lock:
            self._is_requested = True
            if self._idle.is_set():
                self._idle.clear()
                threading.Thread(target=self._run_while_requested, daemon=True).start()
        return self._idle.wait(wait)

    def _run_while_requested(self) -> None:
        """Run the job with a fresh store until no request is pending, then mark it idle. Errors are
        logged.
        """
        while True:
            with self._lock:
                if not self._is_requested:
                    return self._idle.set()
                self._is_requested = False
            try:
                with Store() as store:
                    self.run(store)
            except Exception as error:
                log.error("%s", describe_error(error))

    def run(self, store: Store) -> None:
        """Do the job's work once. Subclasses implement this; here it raises NotImplementedError."""
        raise NotImplementedError


class IndexJob(_Job):
    """Brings the search index up to date."""

    def run(self, store: Store) -> None:
        """Index the new messages, waiting briefly if another process holds the index."""
        Index().update(store, wait=1)


class DispatchJob(_Job):
    """Runs the waiting maintenance tasks."""

    def run(self, store: Store) -> None:
        """Queue the maintenance tasks that are needed, run one batch of them, and wake the daemon.

        If no daemon runs, first ingest the spooled turns. Rules are learned from new prompts too.
        No task goes to a provider that is not ready, as after a failure, since a script may ask in
        a loop. At the end, raise any provider's error that stopped the batch.
        """
        settings = config.load()
        sends = dispatcher.is_ready(store, settings)
        daemon_control.process_spool_without_daemon(store)
        report, _ = dispatcher.run_on_request(
            store, settings, settings.dispatcher_max_tasks_per_run, sends=sends
        )
        daemon_control.wake()
        if report.stopped_by:
            raise report.stopped_by


class InstallJob:
    """Sets up the agents and imports their sessions in a thread, reporting progress in `state`."""

    def __init__(self) -> None:
        self.state: Json | None = None  # a `stage` while it runs, then an `outcome` or an `error`
        self._running = threading.Lock()

    def start(self, job: install.Installation) -> None:
        """Start an installation in a thread and set `state` to its first stage, unless one is
        running.
        """
        if self._running.acquire(blocking=False):
            self.state = {"stage": "Setting up the agents"}
            threading.Thread(target=self._install, args=[job], daemon=True).start()

    def _install(self, job: install.Installation) -> None:
        """Set up the agents, import their history, and leave the outcome or error in `state`.

        The installation may also start the daemon. Afterwards, release the lock so that another can
        run.
        """
        try:
            done = job.apply(
                Path.cwd(),
                lambda first: history_import.import_history([], self._track_progress, first=first),
            )
            imported = done.imported or importer.ImportSummary()
            outcome = {
                "agents": done.agents,
                "sessions": len(imported.sessions),
                "remaining": imported.remaining,
                "unread": len(imported.problems),
                "pid": done.pid,
                "todo": install.problems_to_json(done.plan) + install.todo_to_json(done.todo),
            }
            self.state = {"outcome": outcome}
        except Exception as error:
            self.state = {"error": to_storable(describe_error(error))}
        finally:
            self._running.release()

    @contextmanager
    def _track_progress(self, label: str) -> Iterator[Progress]:
        """Yield a callback that writes the import's progress to `state`, then set `state` to the
        next stage.
        """

        def show(done: int, total: int) -> None:
            self.state = {"stage": f"{label} earlier sessions", "done": done, "total": total}

        yield show
        self.state = {"stage": "Starting the monitor"}
