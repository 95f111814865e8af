"""Embedding in the background, in a child process: it yields the CPU and takes its memory along.

python -m recalletta.daemon.workers.embeddings
"""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

from recalletta import config
from recalletta.daemon.workers.worker import Worker
from recalletta.errors import RecallettaError
from recalletta.search.embeddings import model_files, vectors
from recalletta.store.database import Store, describe

_ROUND_SECONDS = 30.0  # a child for every turn would cost more than its work; words cover the gap
_RETRY_SECONDS = 600.0
_WATCH_SECONDS = 1.0

log = logging.getLogger(__name__)


class Embedder:
    def __init__(self) -> None:
        self.worker = Worker("embed", self._round)

    def _round(self, store: Store) -> float:
        if not (chosen := _chosen()):
            return _ROUND_SECONDS
        with suppress(vectors.UnusableVectors), vectors.opened(store) as held:
            if not held.backlog(chosen.fingerprint):
                return _ROUND_SECONDS
        pipe, command = subprocess.PIPE, [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:
                if not self.worker.is_wanted or _chosen() != chosen:
                    child.kill()
                    return 0
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_WATCH_SECONDS)
            said = child.stdout.read().decode(errors="replace") if child.stdout else ""
        if child.returncode:
            log.warning("embed: %s", said or f"its process ended with {child.returncode}")
        return _RETRY_SECONDS if child.returncode else _ROUND_SECONDS


def _chosen() -> model_files.Source | None:
    try:
        return model_files.chosen(config.load())
    except RecallettaError:  # `embeddings info` says why
        return None


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the daemon is gone, however it went
    os._exit(0)


def _work() -> int:
    if sys.platform != "win32":
        os.nice(19)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        from recalletta.search.embeddings import backfill

        with Store() as store:
            backfill.fill(store, model_files.chosen(config.load()), "new", lambda done, total: None)
    except Exception as error:
        sys.stdout.buffer.write(describe(error).encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_work())
