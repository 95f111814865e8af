"""The background thread that extracts facts from queued documents.

Every service process runs one, and leases a document before it works on it.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from recalletta import times
from recalletta.model import new_id
from recalletta_service.memory import extraction, llm, search, turns
from recalletta_service.memory.documents import finish_document, require_document
from recalletta_service.memory.model import Fact
from recalletta_service.storage import Database, Records, documents, memories
from recalletta_service.storage.documents import DocumentRow
from recalletta_service.storage.memories import Container
from recalletta_service.storage.model import User

_POLL_SECONDS = 0.5
_STOP_SECONDS = 2
_LEASE_SECONDS = 30
_MAX_MODEL_ATTEMPTS = 2
_MAX_ATTEMPTS = 5
_PIECE_LENGTH = 12_000  # characters that a model reads at once
_MAX_PIECES = 10
_KNOWN_FACTS = 30

_log = logging.getLogger(__name__)


class _LeaseLost(Exception):
    """The document was deleted, or another process has taken it over."""


@contextmanager
def run_in_background(database: Database) -> Iterator[None]:
    """Run the worker thread during the block. Raise at once if the model's settings are bad.

    Stopping does not wait for a model: the lease expires, and the document is processed again.
    """
    llm.get_model()  # refuses bad settings before anything is served
    stopping = threading.Event()
    thread = threading.Thread(target=_poll_queue, args=(database, stopping), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_STOP_SECONDS)


def _poll_queue(database: Database, stopping: threading.Event) -> None:
    """Process queued documents until `stopping` is set. Log a failure, and try again."""
    while not stopping.wait(_POLL_SECONDS):
        try:
            while process_queued(database) and not stopping.is_set():
                pass
        except Exception as error:  # its message could quote a document
            _log.error("Reading a saved document failed, and is tried again: %r", type(error))


def process_queued(database: Database) -> bool:
    """Extract and store the facts of each user's oldest queued document.

    A document that another process has leased is skipped. Return False if none was waiting.
    """
    with database.snapshot() as db:
        waiting = documents.list_next_queued(db, times.now())
    for user, id in waiting:
        try:
            _ExtractionJob(database, user, id).run()
        except _LeaseLost:
            continue
    return bool(waiting)


class _ExtractionJob:
    """The extraction of one document, under a lease. No transaction is open while a model works."""

    def __init__(self, database: Database, user: User, id: str) -> None:
        """Prepare to extract the document `id`, with a new random token to lease it under."""
        self._database = database
        self._user = user
        self._id = id
        self._token = new_id()

    def run(self) -> None:
        """Lease the document, extract its facts, store and publish them, and mark it done.

        The model extracts them if it can, and otherwise sentences are picked without it. After too
        many attempts, mark the document failed instead. Raise `_LeaseLost` if the document is gone,
        or another process has it.
        """
        with self._database.writing(self._user) as records:
            container, document = self._lease_document(records, _LEASE_SECONDS)
            if document.attempts > _MAX_ATTEMPTS:
                return documents.mark_processed(container, self._id, "failed", 0)
            content = documents.get_content(container, self._id)
        found = self._extract_with_model(document, content)
        if found is None or (document.is_explicit and not found):
            found = extraction.extract_facts(
                content, document.title, is_explicit=document.is_explicit
            )
        with self._database.writing(self._user) as records:
            container, document = self._lease_document(records, _LEASE_SECONDS)
            if (
                latest := documents.get_content(container, self._id)
            ) != content:  # scrubbed meanwhile
                found = extraction.extract_facts(
                    latest, document.title, is_explicit=document.is_explicit
                )
            return finish_document(records, container, document, found)

    def _extract_with_model(self, document: DocumentRow, content: str) -> list[Fact] | None:
        """Return the facts that the model finds, piece by piece, or None to extract them without
        it.

        Before each piece, extend the lease (or raise `_LeaseLost`), and look up related memories
        for the model. Of a conversation, only the user's turns are sent. None means that there is
        no model or it failed, or the document is too long, was tried too often or was scrubbed
        meanwhile.
        """
        model = llm.get_model()
        user_turns = turns.find_user_turns(content, document.title)
        pieces = turns.split_chunks(
            content if user_turns is None else "\n\n".join(user_turns), _PIECE_LENGTH
        )
        if not model or len(pieces) > _MAX_PIECES or document.attempts > _MAX_MODEL_ATTEMPTS:
            return None
        found = []
        for piece in pieces:
            with self._database.writing(self._user) as records:
                container, _ = self._lease_document(records, llm.MAX_CALL_SECONDS + _LEASE_SECONDS)
                if documents.get_content(container, self._id) != content:
                    return None
                known = [
                    match.hit for match in search.search_memories(container, piece, _KNOWN_FACTS)
                ]
            if (more := model.extract_facts(piece, known)) is None:
                return None
            found += more
        return found

    def _lease_document(self, records: Records, seconds: float) -> tuple[Container, DocumentRow]:
        """Lease the document for `seconds`, or extend this job's lease. Return its container and
        row.

        A new lease counts as an attempt. Raise `_LeaseLost` if the document is gone or no longer
        queued, or another job holds its lease.
        """
        container = memories.find_container_of(records, "documents", self._id)
        now = times.now()
        until = now + int(seconds * times.SECOND)
        if not (
            container and documents.acquire_lease(records.db, self._id, self._token, now, until)
        ):
            raise _LeaseLost
        return require_document(records, self._id)
