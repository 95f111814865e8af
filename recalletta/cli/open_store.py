"""The store and the index, brought up to date for a command that reads them."""

from recalletta.actions import daemon_control
from recalletta.cli import output
from recalletta.search.index import Index, NoRoom
from recalletta.store.database import Store

_INDEX_WAIT = 3.0


def opened() -> Store:
    """The store, with what hooks have spooled for a daemon that is not there."""
    store = Store()
    daemon_control.stand_in(store)
    return store


def current_index(store: Store) -> Index:
    index = Index()
    if not index.is_current(store):
        with output.progress("Indexing") as progress:
            try:
                if not index.update(store, _INDEX_WAIT, progress):
                    output.note("The index is still catching up, so some sessions may be missing.")
            except NoRoom as error:
                output.note(error.explain())
    return index
