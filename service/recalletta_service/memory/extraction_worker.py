"""Reading queued documents for facts. Every service process does, each under a lease."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from recalletta import times
from recalletta.model import new_id
from recalletta_service.memory import documents as memory_documents
from recalletta_service.memory import extraction, provider, recall
from recalletta_service.memory import turns as memory_turns
from recalletta_service.memory.model import Fact
from recalletta_service.model import User
from recalletta_service.storage import Database, Records, documents, memories
from recalletta_service.storage.documents import Document
from recalletta_service.storage.memories import Container

_POLL_SECONDS = 0.5
_STOP_SECONDS = 2
_LEASE_SECONDS = 30
_TRIES_WITH_MODEL = 2
_TRIES = 5
_PIECE = 12_000  # characters that a model reads at once
_MOST_PIECES = 10
_KNOWN_FACTS = 30

_log = logging.getLogger(__name__)


class _Lost(Exception):
    """The document was deleted, or another process has taken it over."""


@contextmanager
def running(database: Database) -> Iterator[None]:
    """A stop does not wait for a model: the lease runs out, and the document is read again."""
    provider.configured()  # refuses bad settings before anything is served
    stopping = threading.Event()
    thread = threading.Thread(target=_keep_reading, args=(database, stopping), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_STOP_SECONDS)


def _keep_reading(database: Database, stopping: threading.Event) -> None:
    while not stopping.wait(_POLL_SECONDS):
        try:
            while read_waiting(database) and not stopping.is_set():
                pass
        except Exception as error:  # its message could quote a document
            _log.error("Reading a saved document failed, and is tried again: %r", type(error))


def read_waiting(database: Database) -> bool:
    """Read one document of each user who has any queued. False if nobody has."""
    with database.snapshot() as db:
        waiting = documents.waiting(db, times.now())
    for user, id in waiting:
        try:
            _Reading(database, user, id).run()
        except _Lost:
            continue
    return bool(waiting)


class _Reading:
    """No transaction is open while facts are being found, which can take minutes."""

    def __init__(self, database: Database, user: User, id: str) -> None:
        self._database, self._user, self._id = database, user, id
        self._token = new_id()

    def run(self) -> None:
        with self._database.writing(self._user) as records:
            container, document = self._hold(records, _LEASE_SECONDS)
            if document.attempts > _TRIES:
                return documents.finish(container, self._id, "failed", 0)
            content = documents.content(container, self._id)
        found = self._from_model(document, content)
        if found is None or (document.is_explicit and not found):
            found = extraction.facts_in(content, document.title, is_explicit=document.is_explicit)
        with self._database.writing(self._user) as records:
            container, document = self._hold(records, _LEASE_SECONDS)
            if (now := documents.content(container, self._id)) != content:  # scrubbed meanwhile
                found = extraction.facts_in(now, document.title, is_explicit=document.is_explicit)
            return memory_documents.finish(records, container, document, found)

    def _from_model(self, document: Document, content: str) -> list[Fact] | None:
        model = provider.configured()
        turns = memory_turns.user_turns(content, document.title)
        pieces = memory_turns.chunks(content if turns is None else "\n\n".join(turns), _PIECE)
        if not model or len(pieces) > _MOST_PIECES or document.attempts > _TRIES_WITH_MODEL:
            return None
        found = []
        for piece in pieces:
            with self._database.writing(self._user) as records:
                container, _ = self._hold(records, provider.LONGEST_CALL + _LEASE_SECONDS)
                if documents.content(container, self._id) != content:
                    return None
                known = [match.hit for match in recall.facts(container, piece, _KNOWN_FACTS)]
            if (more := model.facts(piece, known)) is None:
                return None
            found += more
        return found

    def _hold(self, records: Records, seconds: float) -> tuple[Container, Document]:
        container, now = memories.holding(records, "documents", self._id), times.now()
        until = now + int(seconds * times.SECOND)
        if not (container and documents.lease(records.db, self._id, self._token, now, until)):
            raise _Lost
        return memory_documents.document(records, self._id)
