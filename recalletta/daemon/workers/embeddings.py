"""The worker that embeds new passages, in a low-priority child that frees its memory on exit.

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
from recalletta.store.database import Store, describe_error

# A child for every turn would cost more than its work, and word search covers the gap.
_ROUND_SECONDS = 30.0
_RETRY_SECONDS = 600.0
_WATCH_SECONDS = 1.0

log = logging.getLogger(__name__)


class Embedder:
    """Starts a child process whenever the chosen embedding model has passages left to embed."""

    def __init__(self) -> None:
        """Create the worker that embeds the backlog, without starting it."""
        self.worker = Worker("embed", self._embed_backlog)

    def _embed_backlog(self, store: Store) -> float:
        """Embed waiting passages in a child process, and return the seconds until the next check.

        Do nothing without a model or a backlog. The child is killed if the daemon stops or the user
        chooses another model. If the child fails, log its error and return ten minutes.
        """
        if not (model := _get_model()):
            return _ROUND_SECONDS
        with suppress(vectors.UnusableVectors), vectors.open_vectors(store) as stored_vectors:
            if not stored_vectors.backlog(model.fingerprint):
                return _ROUND_SECONDS
        command = [sys.executable, "-P", "-m", __name__]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:
                if not self.worker.should_continue or _get_model() != model:
                    child.kill()
                    return 0
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_WATCH_SECONDS)
            error = child.stdout.read().decode(errors="replace") if child.stdout else ""
        if child.returncode:
            log.warning("embed: %s", error or f"its process ended with {child.returncode}")
        return _RETRY_SECONDS if child.returncode else _ROUND_SECONDS


def _get_model() -> model_files.ModelFiles | None:
    """Return the configured embedding model, or None if there is none or it is unusable."""
    try:
        return model_files.configured_model(config.load())
    except RecallettaError:  # `embeddings info` says why
        return None


def _exit_with_parent() -> None:
    """Block until the daemon has gone, then exit this child process."""
    os.read(0, 1)  # returns when the daemon is gone, however it went
    os._exit(0)


def _run_child() -> int:
    """Embed the new passages at low priority, and return an exit status. An error goes to stdout."""
    if sys.platform != "win32":
        os.nice(19)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        from recalletta.search.embeddings import backfill

        with Store() as store:
            backfill.embed_pending(
                store, model_files.configured_model(config.load()), "new", lambda done, total: None
            )
    except Exception as error:
        sys.stdout.buffer.write(describe_error(error).encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_run_child())
