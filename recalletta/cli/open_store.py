"""Opening the store and the index, both brought up to date, for a command that reads them."""

from recalletta.actions import daemon_control
from recalletta.actions.search import INDEX_BEHIND, INDEX_WAIT_SECONDS
from recalletta.cli import output
from recalletta.search.index import Index, IndexNotWritable
from recalletta.store import background_import
from recalletta.store.database import Store


def open_current_store() -> Store:
    """Open the store. If no daemon runs, first ingest what hooks have spooled and learn rules from
    it.
    """
    store = Store()
    daemon_control.process_spool_without_daemon(store)
    return store


def open_current_index(store: Store) -> Index:
    """Open the index and bring it up to date, printing a warning if it stays behind."""
    index = Index()
    if background_import.is_running():  # it indexes every few seconds, and is never caught up with
        output.print_stderr(INDEX_BEHIND)
    elif not index.is_current(store):
        with output.show_progress("Indexing") as progress:
            try:
                if not index.update(store, INDEX_WAIT_SECONDS, progress):
                    output.print_stderr(INDEX_BEHIND)
            except IndexNotWritable as error:
                output.print_stderr(error.explain())
    return index
