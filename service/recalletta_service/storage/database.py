"""What both engines share: a user's transactions, and keys."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from recalletta_service.model import Key, User
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection, Unavailable


class Database(ABC):
    """Safe to share between threads. Any method may raise `Unavailable`."""

    _ROW_LOCK = ""  # ends a SELECT, to keep other writers from its rows

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Connection]:
        """One consistent view of everything, for reading only."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Connection]:
        """All or nothing, and on disk when the block ends. For a user's data, see `writing`."""

    def replacing(self) -> AbstractContextManager[Connection]:
        """A transaction that has the database to itself, and may choose any row's number."""
        return self.transaction()

    @abstractmethod
    def finish_erasing(self) -> None:
        """Clear up after committed erasures. What a crash or a reader stops is still owed."""

    @abstractmethod
    def _after_erasure(self) -> None:
        """Do the part of the clearing up that the sender waits for."""

    def epoch(self) -> str:
        with self.snapshot() as db:
            return str(db.execute("SELECT epoch FROM service").fetchone()[0])

    @contextmanager
    def reading(self, user: User) -> Iterator[Records]:
        """One consistent view of a user's data."""
        with self.snapshot() as db:
            yield Records(db, user)

    @contextmanager
    def writing(self, user: User) -> Iterator[Records]:
        """A user's data in one transaction, which is on disk when the block ends.

        One user's transactions take turns, so they commit in the order of their sequence numbers.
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

    def add_key(self, key: Key, digest: str) -> None:
        with self.transaction() as db:
            db.execute("INSERT INTO users (name) VALUES (?) ON CONFLICT DO NOTHING", (key.user,))
            db.execute(
                "INSERT INTO keys (id, user_id, digest, last_four, created_at)"
                " SELECT ?, id, ?, ?, ? FROM users WHERE name = ?",
                (key.id, digest, key.last_four, key.created_at, key.user),
            )

    def keys(self) -> list[Key]:
        with self.snapshot() as db:
            rows = db.execute(
                "SELECT keys.id, name, last_four, created_at, revoked_at"
                " FROM keys JOIN users ON users.id = user_id ORDER BY created_at, keys.id"
            )
            return [Key(*row) for row in rows]

    def revoke_keys(self, ids: list[str], at: int) -> None:
        with self.transaction() as db:
            db.executemany("UPDATE keys SET revoked_at = ? WHERE id = ?", [(at, id) for id in ids])

    def key_holder(self, digest: str) -> User | None:
        with self.snapshot() as db:
            row = db.execute(
                "SELECT users.id, name FROM keys JOIN users ON users.id = user_id"
                " WHERE digest = ? AND revoked_at IS NULL",
                (digest,),
            ).fetchone()
            return User(*row) if row else None
