"""Bringing everything derived up to date after the store has changed."""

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
    """Apply new redaction rules, purge erased text and index. False if some of it must wait.

    Each step finds its work in the store, so whoever runs next finishes it after a crash.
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
