"""The SQLite file: connections, migrations, and finishing an erasure."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from recalletta.errors import RecallettaError
from recalletta.store import sqlite
from recalletta_service.model import User
from recalletta_service.storage import schema
from recalletta_service.storage.database import Database
from recalletta_service.storage.sql import Connection
from recalletta_service.storage.sqlite.connection import SqliteConnection

_READER_PATIENCE = 5.0  # seconds that an erasure waits for readers of the old pages


class SqliteDatabase(Database):
    """Writers take turns, and each reader has a connection."""

    def __init__(self, path: Path) -> None:
        self._path = path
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
                f"Cannot use {path} as the service's database: {error}.",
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
        with self._turn, sqlite.transaction(self._writer):
            yield SqliteConnection(self._writer)

    def finish_erasing(self, patience: float = 0) -> None:
        with self._turn, closing(sqlite.connect(self._path, patience)) as db:
            progress = db.execute("SELECT erasures, vacuumed, purged FROM service")
            [(erasures, vacuumed, purged)] = progress.fetchall()
            if vacuumed < erasures:
                sqlite.vacuum(self._writer)
                self._writer.execute("UPDATE service SET vacuumed = ?", (erasures,))
            if purged < erasures and sqlite.purge(db, self._path):
                self._writer.execute("UPDATE service SET purged = ?", (erasures,))

    def _lock(self, db: Connection, user: User) -> None:
        """The whole file is locked already."""

    def _note_erasure(self, db: Connection) -> None:
        for declared in schema.search_indexes():
            index = SqliteConnection(self._writer).index(declared.name)
            if not index.drop_deleted_terms():
                index.clear()
                schema.fill(db, declared)
        db.execute("UPDATE service SET erasures = erasures + 1")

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
            for step in (step for migration in migrations[version:] for step in migration):
                if isinstance(step, str):
                    db.execute(step)
                else:
                    db.index(step.name).create()
                    schema.fill(db, step)
            if version == 0:
                db.execute("INSERT INTO service (epoch) VALUES (?)", (secrets.token_hex(16),))
            db.execute(f"PRAGMA user_version = {len(migrations)}")

    def _version(self) -> int:
        version: int = self._writer.execute("PRAGMA user_version").fetchone()[0]
        schema.refuse_newer(str(self._path), version)
        return version
