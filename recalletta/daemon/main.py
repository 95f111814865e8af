"""The daemon's main loop: it starts the workers, answers the socket, and exits when idle."""

import ctypes
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from logging.handlers import RotatingFileHandler
from typing import assert_never

from recalletta import __version__, config, files, paths
from recalletta.actions.daemon_control import LOG_FILE
from recalletta.capture import refresh_derived
from recalletta.config import Config
from recalletta.context import delivery_log
from recalletta.daemon.clients import Clients, preload
from recalletta.daemon.info_file import InfoFile
from recalletta.daemon.socket_server import SocketServer, Verb
from recalletta.daemon.workers.capture import Capturer
from recalletta.daemon.workers.digest import Digester
from recalletta.daemon.workers.embeddings import Embedder
from recalletta.daemon.workers.git_status import StatusKeeper
from recalletta.daemon.workers.history import HistoryImporter
from recalletta.daemon.workers.injection_log import InjectionLogger
from recalletta.daemon.workers.mail import SessionWaker
from recalletta.daemon.workers.maintenance import Maintainer
from recalletta.daemon.workers.monitor import Monitor
from recalletta.daemon.workers.sync import Syncer
from recalletta.daemon.workers.worker import Worker
from recalletta.errors import RecallettaError
from recalletta.history import setback_scan
from recalletta.hooks import wait_handler
from recalletta.hooks.result import (
    CaptureSession,
    FollowUp,
    KeepGitStatus,
    LearnFromPrompt,
    LogInjection,
    PostponeDigest,
    UpdateIndex,
    WakeIdleSessions,
)
from recalletta.locks import Lock
from recalletta.search.index import Index
from recalletta.store.database import Store, describe_error

_LOG_BYTES = 2**20
_IDLE_SECONDS = 30.0  # between checks for index work that nobody announced
_INDEX_RETRY_SECONDS = 0.3
_WATCH_SECONDS = 2.0
_STOP_SECONDS = 2.0
# A hook's thread waits this long after each query while a worker is busy; Python's default is 5 ms.
_SWITCH_SECONDS = 0.0002
_RELEASE_SECONDS = 5.0  # without a client for this long, the index gives back its memory
_M_ARENA_MAX = -8  # from malloc.h

log = logging.getLogger(__name__)


class Daemon:
    """The running daemon: its workers, and the handlers of the requests on its socket."""

    def __init__(self, settings: Config, stay: bool) -> None:
        """Create the search index's handle and every worker, and connect them. No thread starts
        yet.

        With `stay`, the daemon keeps running when it is idle.
        """
        self.index = Index(is_wary=True)
        self.stopping = threading.Event()
        self._stay = stay  # keep running when idle
        self._idle_seconds = settings.daemon_idle_secs
        self._indexer = Worker("index", self._update_index)
        self._syncer = Syncer(self._on_pulled)
        self._digester = Digester()
        self.capturer = Capturer(self._on_stored)
        self.monitor = Monitor(settings, self.capturer)
        self._maintainer = Maintainer(self._on_stored)
        self._waker = SessionWaker()
        self._injection_logger = InjectionLogger()
        self._status_keeper = StatusKeeper()
        self._clients = Clients(self.index)
        self._workers = [
            self.monitor.worker,
            self.capturer.worker,
            self._indexer,
            self._digester.worker,
            HistoryImporter(lambda: self._on_stored(())).worker,
            Embedder().worker,
            *self._maintainer.workers,
            self._waker.worker,
            self._injection_logger.worker,
            self._status_keeper.worker,
            self._syncer.puller,
            self._syncer.uploader,
        ]

    def run(self, lock: Lock, server: SocketServer, info_file: InfoFile) -> None:
        """Start the workers and serve requests until stopped, idle or without the lock.

        At the start, also repair agents' settings in a thread, load what hooks need, and delete old
        delivery logs and temporary files. Every two seconds, restart a capture that hangs, mark the
        info file as outdated after a reinstall, and free unused memory. At the end, close the socket
        and stop the workers, waiting up to two seconds for them.
        """
        trim = _make_memory_trimmer()
        for worker in self._workers:
            worker.start()
        verbs: dict[str, Verb] = {
            "health": self._report_health,
            "wake": self._wake_workers,
            "stay": self._disable_idle_exit,
            "stays": lambda _: b"yes" if self._stay else b"no",
            "stop": self._request_stop,
            "hook": self._answer_hook,
            "wait": wait_handler.answer,
            "mail": self._on_mail_sent,
        }
        server.serve(
            verbs, {"mcp": self._clients.serve_mcp, "command": self._clients.serve_command}
        )
        threading.Thread(target=_upgrade_agent_settings, name="upgrade", daemon=True).start()
        preload()
        delivery_log.delete_old()
        files.delete_stale_temp_files()
        # With its lock file deleted, nothing would keep a second daemon from starting.
        while not self.stopping.wait(_WATCH_SECONDS) and lock.is_held() and not self._is_idle():
            self.capturer.restart_if_stuck()
            info_file.mark_outdated_if_reinstalled()
            if self._clients.seconds_since_last_client() > _RELEASE_SECONDS:
                self.index.release()
                self._clients.stores.release_memory()
            trim()
        server.close()  # so that a hook starts the next daemon, which waits for our lock
        deadline = time.monotonic() + _STOP_SECONDS
        self._syncer.puller.stop()  # and not waited for, since it may be in a long poll
        for thread in [worker.stop() for worker in self._workers]:
            if thread:  # work that outlasts this is cut off, which loses nothing
                thread.join(max(0, deadline - time.monotonic()))
        self.monitor.close()
        self._clients.stores.close()

    def _is_idle(self) -> bool:
        """Return whether to exit, because no client, work, watched agent or login needs us.

        This is never so if the daemon was told to stay, or if its idle limit is 0.
        """
        if self._stay or self.monitor.agents or not self._idle_seconds:
            return False
        watchers = self.monitor.worker, self._syncer.puller
        is_working = any(w.is_busy for w in self._workers if w not in watchers)
        is_quiet = self._clients.seconds_idle() > self._idle_seconds and not is_working
        return is_quiet and not self._syncer.is_logged_in()

    def _answer_hook(self, request: bytes) -> bytes:
        """Handle a hook's request, hand its follow-ups to the workers, and return the reply."""
        result = self._clients.handle_hook(request, self.capturer.worker.error)
        for follow_up in result.follow_ups:
            self._schedule(follow_up)
        return result.encode()

    def _schedule(self, follow_up: FollowUp) -> None:
        """Hand one of a hook's follow-ups to the worker that does it, without waiting."""
        match follow_up:
            case CaptureSession(agent, session, transcripts):
                # The monitor follows the spool anyway, but a finished turn should not wait for it.
                self._digester.on_hook(session, ends_turn=True)
                for path in filter(agent.transcripts.is_transcript, transcripts):
                    self.capturer.submit(agent, path)
                if not transcripts:
                    self.monitor.worker.wake()
            case PostponeDigest(session):
                self._digester.on_hook(session, ends_turn=False)
            case KeepGitStatus(folder):
                self._status_keeper.submit(folder)
            case WakeIdleSessions():
                self._waker.worker.wake()
            case UpdateIndex():
                self._on_stored(())
            case LogInjection(injection, erasure_count):
                self._injection_logger.submit(injection, erasure_count)
            case LearnFromPrompt(settings, prompt):
                self._maintainer.submit_prompt(settings, prompt)
            case _:
                assert_never(follow_up)

    def _report_health(self, _: bytes) -> bytes:
        """Return the daemon's version, its workers' current errors and any hanging reads, as JSON."""
        errors = [worker.error for worker in self._workers if worker.error]
        errors += (f"Reading {path} hangs." for path in sorted(self.capturer.stuck_paths))
        return json.dumps({"version": __version__, "errors": list(dict.fromkeys(errors))}).encode()

    def _wake_workers(self, _: bytes) -> bytes:
        """Wake every worker, so that each looks for work now."""
        for worker in self._workers:
            worker.wake()
        return b""

    def _on_mail_sent(self, _: bytes) -> bytes:
        """Wake the workers that upload new mail and that wake its recipients."""
        self._syncer.uploader.wake()
        self._waker.worker.wake()
        return b""

    def _disable_idle_exit(self, _: bytes) -> bytes:
        """Keep the daemon running when it is idle, and wake every worker."""
        self._stay = True
        return self._wake_workers(b"")

    def _request_stop(self, _: bytes) -> bytes:
        """Make the main loop shut the daemon down."""
        self.stopping.set()
        return b""

    def _on_stored(self, sessions: Iterable[str]) -> None:
        """Wake the workers that index, upload and learn, and queue digests of these changed
        sessions.

        Only a session that is between turns gets a digest.
        """
        self._digester.on_stored(sessions)
        for worker in (self._indexer, self._syncer.uploader, self._maintainer.learner):
            worker.wake()

    def _on_pulled(self, sessions: Iterable[str]) -> None:
        """Wake the workers that handle pulled mail and pulled sessions."""
        self._waker.worker.wake()
        self._on_stored(sessions)

    def _update_index(self, store: Store) -> float:
        """Update the search index and other derived data, and return the seconds until the next
        run.

        That is 30 seconds if all is done, and a fraction of a second if not.
        """
        is_done = refresh_derived.refresh(store, config.load(), self.index, wait=0)
        is_done &= not setback_scan.scan_batch(store)
        return _IDLE_SECONDS if is_done else _INDEX_RETRY_SECONDS


def run(lock: Lock, *, foreground: bool, stay: bool) -> int:
    """Set up logging, the socket, the info file and signal handlers, and run the daemon until it
    stops.

    Return 0, or 1 after logging an error. Either way, remove the socket and the info file. The
    caller holds the lock. `foreground` also logs to stderr, and `stay` turns off the exit when
    idle.
    """
    _start_logging(foreground)
    sys.setswitchinterval(_SWITCH_SECONDS)
    server = SocketServer()
    info_file = InfoFile(server.path)
    try:
        info_file.write()
        daemon = Daemon(_load_settings_or_defaults(), stay)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: daemon.stopping.set())
        log.info("recalletta %s started (pid %d)", __version__, os.getpid())
        daemon.run(lock, server, info_file)
        log.info("stopped")
    except Exception as error:
        log.error("cannot run: %s", describe_error(error))
        return 1
    finally:
        server.close()
        info_file.remove()
    return 0


def _upgrade_agent_settings() -> None:
    """Repair the hooks and other settings that an earlier release installed in agents.

    It gets a thread of its own, since a project's disk may hang.
    """
    from recalletta.install import upgrade

    if done := upgrade.upgrade_installation():
        log.info("%s", done)


def _make_memory_trimmer() -> Callable[[], object]:
    """Limit glibc to one arena, and return a function that gives freed memory back to the system.

    glibc keeps tens of MiB after a burst of work until it is asked for them. It gives back little
    of a thread's own arena, so call this before any thread starts. Without glibc the function does
    nothing.
    """
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        return lambda: None
    libc.mallopt(_M_ARENA_MAX, 1)
    return lambda: libc.malloc_trim(0)


def _load_settings_or_defaults() -> Config:
    """Return the settings, or the defaults if they are broken, so that the daemon still runs."""
    try:
        return config.load()
    except RecallettaError:
        return Config()


def _start_logging(foreground: bool) -> None:
    """Send our log to the rotating daemon.log, and in the foreground to stderr too.

    From then on, errors in writing any log are ignored.
    """
    path = paths.prepare_data_path(LOG_FILE)
    file = RotatingFileHandler(path, "a", _LOG_BYTES, 2, "utf-8", errors="backslashreplace")
    logging.raiseExceptions = False  # a full disk must not turn each line into a traceback
    logger = logging.getLogger("recalletta")
    logger.setLevel(logging.INFO)
    handlers: list[logging.Handler] = [file]
    if foreground:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        logger.addHandler(handler)
