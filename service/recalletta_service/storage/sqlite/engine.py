"""The SQLite file: connections, migrations, and finishing an erasure."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from recalletta.errors import RecallettaError
from recalletta.store import sqlite
from recalletta_service.storage import schema
from recalletta_service.storage.database import Database
from recalletta_service.storage.sql import Unavailable
from recalletta_service.storage.sqlite.connection import SqliteConnection

_READER_PATIENCE = 2.0  # seconds that an erasure waits for readers of the old pages
_SMALL = 16 * 2**20  # bytes; a file up to this size is rewritten before an erasure is answered
_REST = 20  # times as long as its last rewriting took, a larger file is left to the writers
_CACHE_KIB = 256  # for each connection


def _lasting_connection(path: Path) -> sqlite3.Connection:
    """With SQLite's usual 2 MB of cache in each, the process would grow as the file does.

    The system caches the file for all of them, and any write empties the readers' caches anyway.
    """
    db = sqlite.connect(path)
    try:
        db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    except BaseException:
        db.close()
        raise
    return db


class SqliteDatabase(Database):
    """Writers take turns, and each reader has a connection, which the next one uses again."""

    def __init__(self, path: Path, name: str = "") -> None:
        self._path = path
        self._name = name or str(path)
        self._turn = threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._rested_at = 0.0
        try:
            with ExitStack() as on_failure:
                self._writer = on_failure.enter_context(closing(_lasting_connection(path)))
                self._writer.execute("PRAGMA synchronous = FULL")
                self._migrate()
                self._writer.execute("SELECT epoch FROM service").fetchall()
                on_failure.pop_all()
        except (OSError, sqlite3.Error) as error:
            if sqlite.is_damage(error):
                raise self._damaged(error) from error
            raise RecallettaError(
                f"Cannot use {self._name} as the service's database: {error}.",
                fix="check the file and its folder, or name another with --database",
            ) from error

    def _damaged(self, error: Exception) -> Unavailable:
        return Unavailable(
            f"{self._name} is damaged, or is not the service's database ({error}). "
            "It was left as it is.",
            fix="stop the service, move that file and its -wal and -shm files away, and run "
            "`recalletta-service restore BACKUP`; clients then send what the backup lacks",
        )

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if sqlite.is_damage(error):
                raise self._damaged(error) from error
            raise

    def close(self) -> None:
        with self._turn:
            while self._idle:
                self._idle.pop().close()
            self._writer.close()

    @contextmanager
    def snapshot(self) -> Iterator[SqliteConnection]:
        with self._noticing_damage(), ExitStack() as on_failure:
            try:
                db = self._idle.pop()
            except IndexError:
                db = _lasting_connection(self._path)
            on_failure.callback(db.close)
            db.execute("BEGIN")
            with closing(SqliteConnection(db)) as connection:
                yield connection
            db.rollback()
            on_failure.pop_all()
        self._idle.append(db)

    @contextmanager
    def transaction(self) -> Iterator[SqliteConnection]:
        try:
            with self._noticing_damage(), self._turn, sqlite.transaction(self._writer):
                yield SqliteConnection(self._writer)
        except sqlite3.OperationalError as error:
            if sqlite.code_of(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
                raise Unavailable(f"Cannot write to the database: {error}.") from error
            raise

    def finish_erasing(self) -> None:
        self._rewrite(is_awaited=False)

    def _after_erasure(self) -> None:
        if self._is_small():
            with suppress(sqlite3.Error):  # the erasure stands, and `finish_erasing` says why
                self._rewrite(is_awaited=True)

    def _is_small(self) -> bool:
        with self.snapshot() as db:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return bool(db.execute(size).fetchone()[0] <= _SMALL)

    def _rewrite(self, *, is_awaited: bool) -> None:
        """Writers wait for a vacuum, so one is followed by a rest in which erasures gather."""
        with self._turn:
            progress = self._writer.execute("SELECT erasures, vacuumed, purged FROM service")
            [(erasures, vacuumed, purged)] = progress.fetchall()
            if vacuumed < erasures and (is_awaited or time.monotonic() >= self._rested_at):
                with self._resting_afterwards():
                    self._drop_deleted_terms()
                    sqlite.vacuum(self._writer)
                    self._writer.execute("UPDATE service SET vacuumed = ?", (erasures,))
                vacuumed = erasures
            if purged < vacuumed:
                with closing(sqlite.connect(self._path, _READER_PATIENCE * is_awaited)) as db:
                    if sqlite.purge(db, self._path):
                        self._writer.execute("UPDATE service SET purged = ?", (vacuumed,))

    @contextmanager
    def _resting_afterwards(self) -> Iterator[None]:
        """Also after a failure, such as a full disk, which takes as long each time."""
        start = time.monotonic()
        try:
            yield
        finally:
            now = time.monotonic()
            self._rested_at = now + _REST * (now - start)

    def _drop_deleted_terms(self) -> None:
        db = SqliteConnection(self._writer)
        with sqlite.transaction(self._writer):
            for index in schema.search_indexes():
                if not db.index(index.name).drop_deleted_terms():
                    db.index(index.name).clear()
                    schema.fill(db, index)

    def _migrate(self) -> None:
        migrations = schema.migrations()
        if self._version() == len(migrations):
            return
        with self.transaction() as db:
            version = self._version()  # another process may have been first
            if 0 < version < len(migrations):
                sqlite.back_up(self._path, version)
            schema.upgrade(db, version)
            db.execute(f"PRAGMA user_version = {len(migrations)}")

    def _version(self) -> int:
        version: int = self._writer.execute("PRAGMA user_version").fetchone()[0]
        schema.refuse_newer(self._name, version)
        return version
