"""The store and the index, brought up to date for a command that reads them."""

import os

from recalletta import config as settings
from recalletta import paths
from recalletta.cli import output
from recalletta.daemon import control
from recalletta.search.index import Index
from recalletta.store.database import Store

_INDEX_WAIT = 3.0


def opened() -> Store:
    """The store, with what hooks have spooled for a daemon that is not there."""
    store = Store()
    if os.path.isdir(paths.in_data("spool")) and not control.pid():
        from recalletta.capture import spool
        from recalletta.knowledge.maintenance import noticing

        spool.drain(store, config := settings.load())
        noticing.catch_up(store, config)
    return store


def current_index(store: Store) -> Index:
    index = Index()
    if not index.is_current(store):
        with output.progress("Indexing") as progress:
            if not index.update(store, _INDEX_WAIT, progress):
                output.note("The index is still catching up, so some sessions may be missing.")
    return index
