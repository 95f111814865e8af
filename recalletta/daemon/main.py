"""The daemon's parts, wired together. The caller holds the lock."""

import json
import logging
import os
import signal
import threading
import time
from logging.handlers import RotatingFileHandler
from pathlib import Path

import psutil

from recalletta import __version__, client, config, paths, times
from recalletta.capture import upkeep
from recalletta.config import Config
from recalletta.daemon.capturing import Capturer
from recalletta.daemon.control import LOG_FILE
from recalletta.daemon.monitoring import Monitor
from recalletta.daemon.server import Server
from recalletta.daemon.worker import Worker, describe
from recalletta.search.index import Index
from recalletta.store import outbox
from recalletta.store.database import Store
from recalletta.sync import account
from recalletta.text import plural

_LOG_BYTES = 2**20
_IDLE_SECONDS = 30.0  # between looks for work that nobody announced
_WATCH_SECONDS = 2.0
_STOP_SECONDS = 2.0

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, settings: Config) -> None:
        self.index = Index()
        self.stopping = threading.Event()
        self._indexer = Worker("index", self._settle)
        self._uploader = Worker("upload", self._upload)
        self.capturer = Capturer(self._on_stored)
        self.monitor = Monitor(settings, self.capturer)
        self._workers = [self.monitor.worker, self.capturer.worker, self._indexer, self._uploader]

    def run(self, server: Server) -> None:
        lock = Path(paths.in_data(client.LOCK_FILE))
        for worker in self._workers:
            worker.start()
        server.serve({"health": self._health, "wake": self._wake, "stop": self._stop})
        # With its lock file deleted, nothing would keep a second daemon from starting.
        while not self.stopping.wait(_WATCH_SECONDS) and lock.exists():
            self.capturer.supervise()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in [worker.stop() for worker in self._workers]:
            if thread:  # work that outlasts this is cut off, which loses nothing
                thread.join(max(0, deadline - time.monotonic()))
        self.monitor.close()

    def _health(self, _: bytes) -> bytes:
        errors = [worker.error for worker in self._workers if worker.error]
        errors += (f"Reading {path} hangs." for path in sorted(self.capturer.stuck))
        return json.dumps({"version": __version__, "errors": list(dict.fromkeys(errors))}).encode()

    def _wake(self, _: bytes) -> bytes:
        for worker in self._workers:
            worker.wake()
        return b""

    def _stop(self, _: bytes) -> bytes:
        self.stopping.set()
        return b""

    def _on_stored(self) -> None:
        self._indexer.wake()
        self._uploader.wake()

    def _settle(self, store: Store) -> float:
        return _IDLE_SECONDS if upkeep.settle(store, config.load(), self.index, wait=0) else 0.3

    def _upload(self, store: Store) -> float:
        if not outbox.pending(store, 1):
            return _IDLE_SECONDS
        before = account.outage(store)
        if before and before.tried_at <= (now := times.now()) < before.retry_at:
            return min((before.retry_at - now) / 1000, _IDLE_SECONDS)
        from recalletta.sync import uploader  # httpx is only loaded once there is a login

        report = uploader.push(store, config.load())
        if report.sent:
            log.info("uploaded %s", plural(report.sent, "change"))
        if report.error and not (before and before.error == report.error.explain()):
            log.warning("%s The queue is kept.", report.error)
        return 0 if report.error else _IDLE_SECONDS


def run(*, foreground: bool) -> int:
    _start_logging(foreground)
    server = Server()
    info = Path(paths.in_data(client.INFO_FILE))
    try:
        facts = [server.path, os.getpid(), psutil.Process().create_time(), __version__]
        info.write_bytes(os.fsencode("\n".join(map(str, facts))))
        daemon = Daemon(config.load())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: daemon.stopping.set())
        log.info("recalletta %s started (pid %d)", __version__, os.getpid())
        daemon.run(server)
        log.info("stopped")
    except Exception as error:
        log.error("cannot run: %s", describe(error))
        return 1
    finally:
        server.close()
        info.unlink(missing_ok=True)
    return 0


def _start_logging(foreground: bool) -> None:
    path = paths.in_data(LOG_FILE)
    file = RotatingFileHandler(path, "a", _LOG_BYTES, 2, "utf-8", errors="backslashreplace")
    logging.raiseExceptions = False  # a full disk must not turn each line into a traceback
    ours = logging.getLogger("recalletta")
    ours.setLevel(logging.INFO)
    for handler in (file, logging.StreamHandler())[: 1 + foreground]:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        ours.addHandler(handler)
