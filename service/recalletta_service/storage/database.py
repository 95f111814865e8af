"""The SQLite file: connections, transactions, keys, and finishing an erasure."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from recalletta.errors import RecallettaError
from recalletta.store import sqlite
from recalletta_service.model import Key, User
from recalletta_service.storage import index
from recalletta_service.storage.records import Records

_MIGRATIONS = Path(__file__).with_name("migrations")
_READER_PATIENCE = 5.0  # seconds that an erasure waits for readers of the old pages


class Database:
    """Safe to share between threads: writers take turns, and each reader has a connection."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._turn = threading.Lock()
        try:
            with ExitStack() as on_failure:
                self._writer = on_failure.enter_context(closing(sqlite.connect(path)))
                self._writer.execute("PRAGMA synchronous = FULL")
                sqlite.migrate(self._writer, path, _MIGRATIONS)
                self.epoch()
                on_failure.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise RecallettaError(
                f"Cannot use {path} as the service's database: {error}.",
                fix="check the file and its folder, or name another with --database",
            ) from error

    def close(self) -> None:
        with self._turn:
            self._writer.close()

    def epoch(self) -> str:
        with self._snapshot() as db:
            return str(db.execute("SELECT epoch FROM service").fetchone()[0])

    @contextmanager
    def reading(self, user: User) -> Iterator[Records]:
        """One consistent view of a user's data."""
        with self._snapshot() as db:
            yield Records(db, user)

    @contextmanager
    def writing(self, user: User) -> Iterator[Records]:
        """A user's data in one transaction, which is on disk when the block ends."""
        with self._transaction() as db:
            records = Records(db, user)
            yield records
            records.save_sequence()
            if records.erased:
                index.drop_deleted_terms(db)
                db.execute("UPDATE service SET erasures = erasures + 1")
        if records.erased:
            self.finish_erasing(_READER_PATIENCE)

    def finish_erasing(self, patience: float = 0) -> None:
        """Clear up after committed erasures. What a crash or a reader stops is still owed."""
        with self._turn, closing(sqlite.connect(self._path, patience)) as db:
            progress = db.execute("SELECT erasures, vacuumed, purged FROM service")
            [(erasures, vacuumed, purged)] = progress.fetchall()
            if vacuumed < erasures:
                sqlite.vacuum(self._writer)
                self._writer.execute("UPDATE service SET vacuumed = ?", (erasures,))
            if purged < erasures and sqlite.purge(db, self._path):
                self._writer.execute("UPDATE service SET purged = ?", (erasures,))

    def add_key(self, key: Key, digest: str) -> None:
        with self._transaction() as db:
            db.execute("INSERT INTO users (name) VALUES (?) ON CONFLICT DO NOTHING", (key.user,))
            db.execute(
                "INSERT INTO keys (id, user_id, digest, last_four, created_at)"
                " SELECT ?, id, ?, ?, ? FROM users WHERE name = ?",
                (key.id, digest, key.last_four, key.created_at, key.user),
            )

    def keys(self) -> list[Key]:
        with self._snapshot() as db:
            rows = db.execute(
                "SELECT keys.id, name, last_four, created_at, revoked_at"
                " FROM keys JOIN users ON users.id = user_id ORDER BY created_at, keys.id"
            )
            return [Key(*row) for row in rows]

    def revoke_keys(self, ids: list[str], at: int) -> None:
        with self._transaction() as db:
            db.executemany("UPDATE keys SET revoked_at = ? WHERE id = ?", [(at, id) for id in ids])

    def key_holder(self, digest: str) -> User | None:
        with self._snapshot() as db:
            row = db.execute(
                "SELECT users.id, name FROM keys JOIN users ON users.id = user_id"
                " WHERE digest = ? AND revoked_at IS NULL",
                (digest,),
            ).fetchone()
            return User(*row) if row else None

    @contextmanager
    def _snapshot(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite.connect(self._path)) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn, sqlite.transaction(self._writer):
            yield self._writer
