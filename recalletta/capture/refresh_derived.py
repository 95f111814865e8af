"""Brings derived data up to date after a write: redaction, erasure, embeddings and the search index."""

import os

from recalletta import paths
from recalletta.config import Config
from recalletta.search import embeddings
from recalletta.search.index import Index, Progress
from recalletta.store import erasure, file_erasure, redaction
from recalletta.store.database import Store
from recalletta.store.projects import inheritance

INDEX_WAIT_SECONDS = 600.0  # seconds for which a command waits for the index, when that is its work
UNFINISHED_NOTICE = "Another program is using the store; the last traces go when it is done."


def refresh(
    store: Store, config: Config, index: Index, wait: float, progress: Progress | None = None
) -> bool:
    """Apply new redaction patterns, purge erased text and its embeddings, and update the search
    index.

    Also refresh the privacy that projects inherit, and back up the user's privacy choices. `wait`
    is how many seconds to wait for the index. Return False if another process kept some of this
    from finishing. Each step finds its work in the store, so the next run finishes it, also after a
    crash.
    """
    redaction.redact_stored_text(store, redaction.load(store, config))
    with store.optional_write():
        inheritance.refresh(store)
    store.back_up_choices()
    purged = file_erasure.scrub_if_due(store)
    if store.is_read_only or not erasure.is_purge_due(store):
        purged &= _purge_databases(store)
        return index.update(store, wait, progress) and purged
    from concurrent.futures import ThreadPoolExecutor

    # At 10,000 sessions the store and the index each take up to a second, outside the interpreter.
    with Store(path=store.path) as reader, ThreadPoolExecutor(1) as pool:
        purging = pool.submit(_purge_databases, store)
        is_indexed = index.update(reader, wait, progress)
    return purging.result() and is_indexed and purged


def _purge_databases(store: Store) -> bool:
    """Purge erased text from the store and the embeddings. Return False if a reader was in the way."""
    purged = erasure.purge(store)
    if os.path.exists(paths.prepare_data_path(embeddings.FILE)):  # also if they are disabled by now
        from recalletta.search.embeddings import vectors

        purged &= vectors.purge(store)
    return purged
