"""The file of vectors. It is derived from the store, and needs no model to be checked or purged."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.search.embeddings import FILE, excerpts
from recalletta.store import erasure, messages, readonly, sqlite
from recalletta.store.database import Store

_VERSION = 1  # of the tables, the excerpts and the packing
_BUSY_SECONDS = 10.0
_SCHEMA = """BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (store TEXT, model TEXT, reached INTEGER, erasures INTEGER);
INSERT INTO state SELECT '', '', 0, -1 WHERE NOT EXISTS (SELECT 1 FROM state);
CREATE TABLE IF NOT EXISTS vectors (
    session INTEGER, block INTEGER, hash BLOB, at INTEGER, vector BLOB, UNIQUE (session, block, hash)
);
COMMIT"""


class State(NamedTuple):
    store: str
    model: str
    reached: int  # the blocks up to this sequence have their vectors
    erasures: int  # the store's count when we were last purged


class Report(NamedTuple):
    current: int
    missing: int
    stale: int


class UnusableVectors(RecallettaError):
    def __init__(self, error: sqlite3.Error) -> None:
        super().__init__(
            f"{path()} cannot be used: {error}. Your sessions are safe in the store.",
            fix="check the free space, then run `recalletta embeddings rebuild-index`",
        )
        self.is_damaged = sqlite.is_damage(error)
        self.is_busy = sqlite.code_of(error) == sqlite3.SQLITE_BUSY


def path() -> Path:
    return Path(paths.in_data(FILE))


def delete() -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path()}{suffix}").unlink(missing_ok=True)


@contextmanager
def opened(store: Store) -> Iterator["Vectors"]:
    try:
        connect = readonly.connect if store.is_read_only else sqlite.connect
        with closing(connect(path(), _BUSY_SECONDS)) as db:
            if not store.is_read_only:
                db.execute("PRAGMA synchronous = NORMAL")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                db.executescript(_SCHEMA)
            yield Vectors(db, store)
    except sqlite3.Error as error:
        if sqlite.is_damage(error) and _is_sound():  # the block reads the store too
            raise
        raise UnusableVectors(error) from error


def _is_sound() -> bool:
    with suppress(sqlite3.Error), closing(sqlite.connect(path(), _BUSY_SECONDS)) as db:
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    return False


def purge(store: Store) -> bool:
    """Erase the vectors of erased text: they give much of it away. False if that must wait."""
    try:
        with opened(store) as vectors:
            return vectors.purge()
    except UnusableVectors as error:
        if not error.is_busy:
            delete()
        return not error.is_busy


class Vectors:
    def __init__(self, db: sqlite3.Connection, store: Store) -> None:
        self.db, self.store = db, store
        self._identity = f"{_VERSION} {store.machine}"

    def reached(self, model: str) -> int | None:
        """The last block embedded, or None if the vectors are another model's or store's."""
        state = self._state()
        return state.reached if state.model == model and self._is_ours(state) else None

    def backlog(self, model: str) -> int:
        """How many blocks of messages wait to be embedded."""
        return messages.blocks_after(self.store, self.reached(model) or 0)

    def count(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM vectors").fetchone()[0])

    def reset(self, model: str) -> None:
        with sqlite.transaction(self.db):
            self.db.execute("DELETE FROM vectors")
            self.db.execute("DELETE FROM state")
            self.db.execute("INSERT INTO state VALUES (?, ?, 0, -1)", (self._identity, model))

    def rewind(self) -> None:
        """Have every block looked at again. Vectors that are still right are kept."""
        with sqlite.transaction(self.db):
            self.db.execute("UPDATE state SET reached = 0")
            self._drop_stale(0)

    def advance(self, model: str, embed: Callable[[str], bytes]) -> bool:
        """Embed the next block. False if there is none, or if another model has taken over."""
        reached = self.reached(model)
        following = "SELECT sequence, session, number FROM blocks WHERE sequence > ? ORDER BY 1"
        if not (rows := self.store.rows(f"{following} LIMIT 1", reached)):
            return False
        sequence, session, block = rows[0]
        wanted, held = excerpts.of_block(self.store, session, block), self._held(session, block)
        new = [(key, e.at, embed(e.text)) for key, e in wanted.items() if key not in held]
        with sqlite.transaction(self.db):
            # Checked under the lock that a purge needs, so text erased meanwhile leaves nothing.
            is_unchanged = self.store.value("SELECT 1 FROM blocks WHERE sequence = ?", sequence)
            if is_unchanged and (reached, held) == (
                self.reached(model),
                self._held(session, block),
            ):
                self._drop(session, block, held - wanted.keys())
                self.db.executemany(
                    "INSERT INTO vectors VALUES (?, ?, ?, ?, ?)",
                    ((session, block, *n) for n in new),
                )
                self.db.execute("UPDATE state SET reached = ?", (sequence,))
        return True

    def verify(self, model: str) -> Report:
        """Compare the vectors with the text of every block."""
        if self.db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite.damage("it is damaged")
        is_usable = self.reached(model) is not None
        current = missing = 0
        for session, block in self.store.rows("SELECT session, number FROM blocks"):
            wanted = excerpts.of_block(self.store, session, block)
            found = len(self._held(session, block) & wanted.keys()) if is_usable else 0
            current, missing = current + found, missing + len(wanted) - found
        return Report(current, missing, max(0, self.count() - current))

    def purge(self) -> bool:
        erasures, state = erasure.count(self.store), self._state()
        if self._is_ours(state) and state.erasures == erasures:
            return True
        with sqlite.transaction(self.db):
            if self._is_ours(state := self._state()):
                self._drop_stale(state.reached)
            else:
                self.reset(state.model)
        sqlite.vacuum(self.db)
        if done := sqlite.purge(self.db, path()):
            self.db.execute("UPDATE state SET erasures = ?", (erasures,))
        return done

    def _state(self) -> State:
        return State(*self.db.execute("SELECT * FROM state").fetchone())

    def _is_ours(self, state: State) -> bool:
        """A store that was restored from a backup has the same identity, but is behind us."""
        latest = messages.last_block(self.store)
        return state.store == self._identity and state.reached <= latest

    def _held(self, session: int, block: int) -> set[bytes]:
        query = "SELECT hash FROM vectors WHERE session = ? AND block = ?"
        return {key for (key,) in self.db.execute(query, (session, block))}

    def _drop(self, session: int, block: int, keys: set[bytes]) -> None:
        self.db.executemany(
            "DELETE FROM vectors WHERE session = ? AND block = ? AND hash = ?",
            ((session, block, key) for key in keys),
        )

    def _drop_stale(self, reached: int) -> None:
        query = "SELECT session, number FROM blocks WHERE sequence <= ?"
        unchanged = set(self.store.rows(query, reached))
        for session, block in (
            set(self.db.execute("SELECT session, block FROM vectors")) - unchanged
        ):
            wanted = excerpts.of_block(self.store, session, block)
            self._drop(session, block, self._held(session, block) - wanted.keys())
