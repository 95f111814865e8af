"""The `Database` interface that both engines implement, with their common queries for keys."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from recalletta_service.storage.model import ApiKey, User
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection, Unavailable


class Database(ABC):
    """The service's database. Threads may share it, and any method may raise `Unavailable`."""

    _ROW_LOCK = ""  # the clause that makes a SELECT lock its rows against other writers

    @abstractmethod
    def close(self) -> None:
        """Close all connections."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Connection]:
        """Open a read-only transaction that sees one consistent state of everything."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Connection]:
        """Open a write transaction that is on disk when the block ends.

        For a user's data, use `writing`.
        """

    def exclusive_transaction(self) -> AbstractContextManager[Connection]:
        """Open a write transaction for a restore, in which rows may be inserted with their own ids.

        It locks out all other writers. By default it is just `transaction`, as SQLite has one
        writer.
        """
        return self.transaction()

    @abstractmethod
    def finish_erasing(self) -> None:
        """Remove the traces that committed erasures left in the database's files.

        If a crash or an open reader interrupts the work, a later call completes it.
        """

    @abstractmethod
    def _after_erasure(self) -> None:
        """Do the part of `finish_erasing` that is quick enough for the erasing request to wait for."""

    def epoch(self) -> str:
        """Return the database's random id, which a restore changes so that clients notice it."""
        with self.snapshot() as db:
            return str(db.execute("SELECT epoch FROM service").fetchone()[0])

    @contextmanager
    def reading(self, user: User) -> Iterator[Records]:
        """Yield a user's records in a read-only snapshot."""
        with self.snapshot() as db:
            yield Records(db, user)

    @contextmanager
    def writing(self, user: User) -> Iterator[Records]:
        """Yield a user's records in a write transaction, which commits when the block ends.

        Queued feed updates are saved before the commit. If the block set `records.erased`, the
        erasure is recorded, and purged from disk after the commit if that is quick. One user's
        transactions are serialized, so they commit in the order of their sequence numbers. Raise
        `Unavailable` if a restore has removed the user.
        """
        with self.transaction() as db:
            lock = f"SELECT 1 FROM users WHERE id = ? AND name = ? {self._ROW_LOCK}"
            if not db.execute(lock, (user.id, user.name)).fetchall():
                raise Unavailable("The database was replaced during the request.")
            records = Records(db, user)
            yield records
            records.feed.save()
            if records.erased:
                db.execute("UPDATE service SET erasures = erasures + 1")
        if records.erased:
            self._after_erasure()

    def add_key(self, key: ApiKey, digest: str) -> None:
        """Store a key under the digest of its secret, and create its user if need be."""
        with self.transaction() as db:
            db.execute("INSERT INTO users (name) VALUES (?) ON CONFLICT DO NOTHING", (key.user,))
            db.execute(
                "INSERT INTO keys (id, user_id, digest, last_four, created_at)"
                " SELECT ?, id, ?, ?, ? FROM users WHERE name = ?",
                (key.id, digest, key.last_four, key.created_at, key.user),
            )

    def list_keys(self) -> list[ApiKey]:
        """Return all users' keys, revoked ones too, oldest first."""
        with self.snapshot() as db:
            rows = db.execute(
                "SELECT keys.id, name, last_four, created_at, revoked_at"
                " FROM keys JOIN users ON users.id = user_id ORDER BY created_at, keys.id"
            )
            return [ApiKey(*row) for row in rows]

    def revoke_keys(self, ids: list[str], at: int) -> None:
        """Mark the keys with these ids as revoked at the time `at`."""
        with self.transaction() as db:
            db.executemany("UPDATE keys SET revoked_at = ? WHERE id = ?", [(at, id) for id in ids])

    def find_key_user(self, digest: str) -> User | None:
        """Return the user whose key has this digest, or None if the key is unknown or revoked."""
        with self.snapshot() as db:
            row = db.execute(
                "SELECT users.id, name FROM keys JOIN users ON users.id = user_id"
                " WHERE digest = ? AND revoked_at IS NULL",
                (digest,),
            ).fetchone()
            return User(*row) if row else None
