"""The SQLite file: connections, migrations, and finishing an erasure."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from recalletta.errors import RecallettaError
from recalletta.store import sqlite
from recalletta_service.storage import schema
from recalletta_service.storage.database import Database
from recalletta_service.storage.sql import Unavailable
from recalletta_service.storage.sqlite.connection import SqliteConnection

_READER_PATIENCE = 5.0  # seconds that an erasure waits for readers of the old pages


class SqliteDatabase(Database):
    """Writers take turns, and each reader has a connection."""

    def __init__(self, path: Path, name: str = "") -> None:
        self._path = path
        self._name = name or str(path)
        self._turn = threading.Lock()
        try:
            with ExitStack() as on_failure:
                self._writer = on_failure.enter_context(closing(sqlite.connect(path)))
                self._writer.execute("PRAGMA synchronous = FULL")
                self._migrate()
                self.epoch()
                on_failure.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise RecallettaError(
                f"Cannot use {self._name} as the service's database: {error}.",
                fix="check the file and its folder, or name another with --database",
            ) from error

    def close(self) -> None:
        with self._turn:
            self._writer.close()

    @contextmanager
    def snapshot(self) -> Iterator[SqliteConnection]:
        with closing(sqlite.connect(self._path)) as db:
            db.execute("BEGIN")
            yield SqliteConnection(db)

    @contextmanager
    def transaction(self) -> Iterator[SqliteConnection]:
        try:
            with self._turn, sqlite.transaction(self._writer):
                yield SqliteConnection(self._writer)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
                raise Unavailable(f"Cannot write to the database: {error}.") from error
            raise

    def finish_erasing(self, patience: float = 0) -> None:
        with self._turn, closing(sqlite.connect(self._path, patience)) as db:
            progress = db.execute("SELECT erasures, vacuumed, purged FROM service")
            [(erasures, vacuumed, purged)] = progress.fetchall()
            if vacuumed < erasures:
                self._drop_deleted_terms()
                sqlite.vacuum(self._writer)
                self._writer.execute("UPDATE service SET vacuumed = ?", (erasures,))
            if purged < erasures and sqlite.purge(db, self._path):
                self._writer.execute("UPDATE service SET purged = ?", (erasures,))

    def _drop_deleted_terms(self) -> None:
        db = SqliteConnection(self._writer)
        with sqlite.transaction(self._writer):
            for index in schema.search_indexes():
                if not db.index(index.name).drop_deleted_terms():
                    db.index(index.name).clear()
                    schema.fill(db, index)

    def _after_erasure(self) -> None:
        self.finish_erasing(_READER_PATIENCE)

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
