"""What a hook's handler runs with: the store, the search index and the state of the daemon."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from recalletta import config
from recalletta.capture import spool
from recalletta.store.database import Store

if TYPE_CHECKING:
    from recalletta.search.index import Index

BUSY_SECONDS = 0.3  # how long a hook waits for the store's write lock


class Runtime(ExitStack):
    """The resources for handling one event. Use it in a `with` block, which closes the store.

    The store and the index are opened on first use, so an event that needs neither stays quick.
    """

    def __init__(
        self,
        *,
        index: "Index | None" = None,
        open_store: Callable[[], AbstractContextManager[Store]] = lambda: Store(BUSY_SECONDS),
        capture_error: str | None = None,
        is_alone: bool = False,
        is_late: bool = False,
    ) -> None:
        """Keep the daemon's index, if given, and the daemon's state. Nothing is opened yet.

        With `open_store`, the daemon lends a connection. `capture_error` says why it cannot store
        transcripts. `is_alone` means that no daemon runs or will start. `is_late` means that a
        daemon used up the hook's time.
        """
        super().__init__()
        self._index = index
        self._open_store = open_store
        self.is_in_daemon = index is not None
        self.capture_error = capture_error  # why the daemon cannot store transcripts at present
        self.is_alone = is_alone  # no daemon is running, and none will start
        self.is_late = is_late  # a daemon used up the hook's time, so only record the event

    @cached_property
    def store(self) -> Store:
        """Return the store, opening it on first use."""
        return self.enter_context(self._open_store())

    @property
    def index(self) -> "Index":
        """Return the daemon's search index, or else one that is opened on first use."""
        if self._index is None:
            from recalletta.search.index import Index

            self._index = Index()
        return self._index

    def capture_spooled(self) -> None:
        """Store the spooled transcripts and learn rules from their prompts, as a daemon would."""
        from recalletta.rules import from_prompts

        spool.drain(self.store)
        from_prompts.learn_without_daemon(self.store, config.load())
