"""Keeps the file of vectors in step with the store. Checking and purging it need no model."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.search.embeddings import FILE, excerpts
from recalletta.store import erasure, messages, readonly, search_queries, sqlite, vector_file
from recalletta.store.database import Store

_VERSION = 1  # of the tables, the excerpts and the packing
_BUSY_SECONDS = 10.0


class VectorCounts(NamedTuple):
    """How many vectors are current, missing, and stale (of no stored text)."""

    current: int
    missing: int
    stale: int


class UnusableVectors(RecallettaError):
    """The vector file cannot be used. `is_damaged` and `is_busy` say why."""

    def __init__(self, error: sqlite3.Error) -> None:
        """Build the message from an SQLite error, and set `is_damaged` and `is_busy`."""
        super().__init__(
            f"{path()} cannot be used: {error}. Your sessions are safe in the store.",
            fix="check the free space, then run `recalletta embeddings rebuild-index`",
        )
        self.is_damaged = sqlite.is_damage(error)
        self.is_busy = sqlite.result_code(error) == sqlite3.SQLITE_BUSY


def path() -> Path:
    """Return the path of the vector file, creating the data folder if it is missing."""
    return Path(paths.prepare_data_path(FILE))


def delete() -> None:
    """Delete the vector file and its WAL."""
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path()}{suffix}").unlink(missing_ok=True)


@contextmanager
def open_vectors(store: Store) -> Iterator["Vectors"]:
    """Open or create the vector file. Raise `UnusableVectors` in place of its SQLite errors."""
    try:
        connect = readonly.connect if store.is_read_only else sqlite.connect
        with closing(connect(path(), _BUSY_SECONDS)) as db:
            vector_file.prepare(db, is_read_only=store.is_read_only)
            yield Vectors(db, store)
    except sqlite3.Error as error:
        if sqlite.is_damage(error) and _is_file_intact():  # so the damage is in the store
            raise
        raise UnusableVectors(error) from error


def _is_file_intact() -> bool:
    """Return whether the vector file opens and passes SQLite's integrity check."""
    with suppress(sqlite3.Error), closing(sqlite.connect(path(), _BUSY_SECONDS)) as db:
        return vector_file.passes_integrity_check(db)
    return False


def purge(store: Store) -> bool:
    """Delete the vectors of erased text, since they would reveal much of it.

    Return False if the file was busy, so that the purge must be repeated. A file that is unusable
    for any other reason is deleted whole.
    """
    try:
        with open_vectors(store) as vectors:
            return vectors.purge()
    except UnusableVectors as error:
        if not error.is_busy:
            delete()
        return not error.is_busy


class Vectors:
    """The open vector file, with the store that it is derived from."""

    def __init__(self, db: sqlite3.Connection, store: Store) -> None:
        """Keep the open vector file and the store, and note the version and machine that it must
        match.
        """
        self.db = db
        self.store = store
        self._identity = f"{_VERSION} {store.machine}"

    def embedded_sequence(self, model: str) -> int | None:
        """Return the sequence number of the last block embedded with the model of this fingerprint.

        Return None if the file is another model's or another store's.
        """
        state = vector_file.read_state(self.db)
        return state.reached if state.model == model and self._belongs_to_store(state) else None

    def backlog(self, model: str) -> int:
        """Return how many blocks of messages wait to be embedded."""
        return messages.count_blocks_after(self.store, self.embedded_sequence(model) or 0)

    def count(self) -> int:
        """Return how many vectors there are."""
        return vector_file.count(self.db)

    def reset(self, model: str) -> None:
        """Delete every vector, and assign the file to this model and store."""
        with sqlite.transaction(self.db):
            vector_file.reset(self.db, self._identity, model)

    def rewind(self) -> None:
        """Delete stale vectors, and mark every block to be checked again. Correct vectors stay."""
        with sqlite.transaction(self.db):
            vector_file.set_reached(self.db, 0)
            self._delete_stale(0)

    def embed_next_block(self, model: str, embed: Callable[[str], bytes]) -> bool:
        """Embed the next changed block's new excerpts, delete its stale vectors, and record the
        progress.

        Return False if no block is left, or the file is not that of `model` (a fingerprint). If the
        block or its vectors changed meanwhile, nothing is written but the result is still True.
        """
        reached = self.embedded_sequence(model)
        if reached is None or not (row := search_queries.next_block(self.store, reached)):
            return False
        sequence, session, block = row
        wanted = excerpts.block_excerpts(self.store, session, block)
        stored = vector_file.hashes_in_block(self.db, session, block)
        new = [(key, e.at, embed(e.text)) for key, e in wanted.items() if key not in stored]
        with sqlite.transaction(self.db):
            # Checked under the lock that a purge needs, so text erased meanwhile leaves nothing.
            if (
                search_queries.is_block_unchanged(self.store, sequence)
                and self.embedded_sequence(model) == reached
                and vector_file.hashes_in_block(self.db, session, block) == stored
            ):
                vector_file.delete(self.db, session, block, stored - wanted.keys())
                vector_file.insert(self.db, session, block, new)
                vector_file.set_reached(self.db, sequence)
        return True

    def verify(self, model: str) -> VectorCounts:
        """Check the vectors against every block, and count the current, missing and stale.

        All are stale if `model` is not the file's fingerprint. Raise an SQLite error if the file is
        damaged. Nothing is changed.
        """
        if not vector_file.passes_quick_check(self.db):
            raise sqlite.damage_error("it is damaged")
        is_usable = self.embedded_sequence(model) is not None
        current = missing = 0
        for session, block in search_queries.all_blocks(self.store):
            wanted = excerpts.block_excerpts(self.store, session, block)
            stored = vector_file.hashes_in_block(self.db, session, block) if is_usable else set()
            found = len(stored & wanted.keys())
            current += found
            missing += len(wanted) - found
        return VectorCounts(current, missing, max(0, self.count() - current))

    def purge(self) -> bool:
        """Delete the vectors of text that the store has erased, then clear their bytes and the WAL.

        Nothing is done if there was no erasure since the last purge. Another store's vectors are
        all deleted. Return False if a reader was in the way, so that the purge must be repeated.
        """
        erasures = erasure.count_indexed(self.store)
        state = vector_file.read_state(self.db)
        if self._belongs_to_store(state) and state.erasures == erasures:
            return True
        with sqlite.transaction(self.db):
            state = vector_file.read_state(self.db)
            if self._belongs_to_store(state):
                self._delete_stale(state.reached)
            else:
                self.reset(state.model)
        sqlite.clear_unused_space(self.db, path())
        if done := sqlite.purge_backups_and_wal(self.db, path()):
            vector_file.set_erasures(self.db, erasures)
        return done

    def _belongs_to_store(self, state: vector_file.VectorState) -> bool:
        """Return whether the vectors were made from this store, and are not ahead of it.

        A store that was restored from a backup has the same identity, but is behind its vectors.
        """
        latest = messages.last_block_sequence(self.store)
        return state.store == self._identity and state.reached <= latest

    def _delete_stale(self, reached: int) -> None:
        """Delete the vectors whose text is gone, in blocks erased or changed after `reached`."""
        unchanged = search_queries.blocks_up_to(self.store, reached)
        for session, block in vector_file.embedded_blocks(self.db) - unchanged:
            wanted = excerpts.block_excerpts(self.store, session, block)
            stored = vector_file.hashes_in_block(self.db, session, block)
            vector_file.delete(self.db, session, block, stored - wanted.keys())
