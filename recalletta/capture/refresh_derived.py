"""Brings derived data up to date after a write: redaction, erasure, embeddings and the search index."""

import os

from recalletta import paths
from recalletta.config import Config
from recalletta.search import embeddings
from recalletta.search.index import Index, Progress
from recalletta.store import erasure, file_erasure, redaction
from recalletta.store.database import Store
from recalletta.store.projects import inheritance

PATIENCE = 600.0  # seconds for which a command waits for the index, when that is its work
UNFINISHED = "Another program is using the store; the last traces go when it is done."


def settle(
    store: Store, config: Config, index: Index, wait: float, progress: Progress | None = None
) -> bool:
    """Apply new redaction patterns, purge erased text, and update the search index.

    Return False if another process made some of that wait. Each step finds its work in the store,
    so the next run finishes it, also after a crash.
    """
    redaction.catch_up(store, redaction.current(store, config))
    with store.if_writable():
        inheritance.catch_up(store)
    store.save_safeguards()
    purged = file_erasure.catch_up(store)
    purged &= erasure.purge(store)
    if os.path.exists(paths.in_data(embeddings.FILE)):  # also if they are disabled by now
        from recalletta.search.embeddings import vectors

        purged &= vectors.purge(store)
    return index.update(store, wait, progress) and purged
