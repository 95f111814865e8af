"""The SQLite engine's connections, migrations, and vacuum after an erasure."""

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

_READER_TIMEOUT_SECONDS = 2.0  # how long an erasure waits for readers of the old pages
_SMALL_FILE_BYTES = 16 * 2**20  # a file up to this size is rewritten before an erasure is answered
_COOLDOWN_FACTOR = 20  # after a vacuum, the next waits this many times as long as it took
_CACHE_KIB = 256  # for each connection


def _connect_with_small_cache(path: Path) -> sqlite3.Connection:
    """Open a connection with a small page cache, to be reused for the life of the process.

    With SQLite's usual 2 MB for each, the process would grow as the file does. The system caches
    the file for all connections, and any write empties the readers' caches anyway.
    """
    db = sqlite.connect(path)
    try:
        db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    except BaseException:
        db.close()
        raise
    return db


class SqliteDatabase(Database):
    """A `Database` in one SQLite file, with one connection for writers and a pool for readers."""

    def __init__(self, path: Path, name: str = "") -> None:
        """Open the write connection, and create or upgrade the file at `path` if need be.

        Errors call the database `name`, or by default by its path. Raise if the file is damaged,
        cannot be opened, or has a format that this version cannot read.
        """
        self._path = path
        self._name = name or str(path)
        self._write_lock = threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._next_vacuum_at = 0.0
        try:
            with ExitStack() as on_failure:
                self._writer = on_failure.enter_context(closing(_connect_with_small_cache(path)))
                self._writer.execute("PRAGMA synchronous = FULL")
                self._migrate()
                self._writer.execute("SELECT epoch FROM service").fetchall()
                on_failure.pop_all()
        except (OSError, sqlite3.Error) as error:
            if sqlite.is_damage(error):
                raise self._build_damage_error(error) from error
            raise RecallettaError(
                f"Cannot use {self._name} as the service's database: {error}.",
                fix="check the file and its folder, or name another with --database",
            ) from error

    def _build_damage_error(self, error: Exception) -> Unavailable:
        """Return the error that says that the file is damaged, and how to restore a backup."""
        return Unavailable(
            f"{self._name} is damaged, or is not the service's database ({error}). "
            "It was left as it is.",
            fix="stop the service, move that file and its -wal and -shm files away, and run "
            "`recalletta-service restore BACKUP`; clients then send what the backup lacks",
        )

    @contextmanager
    def _translate_damage(self) -> Iterator[None]:
        """Turn an SQLite error in the block into `Unavailable`, with advice, if it means a damaged file."""
        try:
            yield
        except sqlite3.Error as error:
            if sqlite.is_damage(error):
                raise self._build_damage_error(error) from error
            raise

    def close(self) -> None:
        """Wait for the present writer, then close its connection and the idle readers'."""
        with self._write_lock:
            while self._idle:
                self._idle.pop().close()
            self._writer.close()

    @contextmanager
    def snapshot(self) -> Iterator[SqliteConnection]:
        """Yield a read transaction on an idle connection, or on a new one, which is then kept for
        reuse.

        An error closes the connection instead. Raise `Unavailable` if the file is damaged.
        """
        with self._translate_damage(), ExitStack() as on_failure:
            try:
                db = self._idle.pop()
            except IndexError:
                db = _connect_with_small_cache(self._path)
            on_failure.callback(db.close)
            db.execute("BEGIN")
            with closing(SqliteConnection(db)) as connection:
                yield connection
            db.rollback()
            on_failure.pop_all()
        self._idle.append(db)

    @contextmanager
    def transaction(self) -> Iterator[SqliteConnection]:
        """Wait for the one write connection, and yield a transaction that commits when the block
        ends.

        Raise `Unavailable` if the file is locked, damaged or out of space.
        """
        try:
            with self._translate_damage(), self._write_lock, sqlite.transaction(self._writer):
                yield SqliteConnection(self._writer)
        except sqlite3.OperationalError as error:
            if sqlite.result_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
                raise Unavailable(f"Cannot write to the database: {error}.") from error
            raise

    def finish_erasing(self) -> None:
        """If an erasure is pending, vacuum the file, empty the WAL and delete the migrations'
        backups.

        The vacuum is put off during the cooldown after the previous one. Readers are not waited
        for.
        """
        self._vacuum_and_purge(is_awaited=False)

    def _after_erasure(self) -> None:
        """Purge erased text from disk at once if the file is small, ignoring SQLite errors.

        A large file, or a purge that fails, is left to `finish_erasing`.
        """
        if self._is_small():
            with suppress(sqlite3.Error):  # the erasure is committed; `finish_erasing` retries
                self._vacuum_and_purge(is_awaited=True)

    def _is_small(self) -> bool:
        """Return True if the file is small enough to vacuum while a request waits."""
        with self.snapshot() as db:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return bool(db.execute(size).fetchone()[0] <= _SMALL_FILE_BYTES)

    def _vacuum_and_purge(self, *, is_awaited: bool) -> None:
        """If an erasure is pending, remove its text from the search indexes, the file and the WAL.

        The migrations' backups are deleted too, and progress is recorded in the `service` table.
        Writers wait for a vacuum, so each is followed by a cooldown in which erasures gather. If a
        request is waiting (`is_awaited`), skip the cooldown, and wait briefly for readers.
        """
        with self._write_lock:
            progress = self._writer.execute("SELECT erasures, vacuumed, purged FROM service")
            [(erasures, vacuumed, purged)] = progress.fetchall()
            if vacuumed < erasures and (is_awaited or time.monotonic() >= self._next_vacuum_at):
                with self._start_cooldown_afterwards():
                    self._drop_deleted_terms()
                    sqlite.vacuum(self._writer)
                    self._writer.execute("UPDATE service SET vacuumed = ?", (erasures,))
                vacuumed = erasures
            if purged < vacuumed:
                timeout = _READER_TIMEOUT_SECONDS if is_awaited else 0
                with closing(sqlite.connect(self._path, timeout)) as db:
                    if sqlite.purge_backups_and_wal(db, self._path):
                        self._writer.execute("UPDATE service SET purged = ?", (vacuumed,))

    @contextmanager
    def _start_cooldown_afterwards(self) -> Iterator[None]:
        """Time the block, and put off the next vacuum by a multiple of that time.

        This holds after a failure too, such as a full disk, which takes as long each time.
        """
        start = time.monotonic()
        try:
            yield
        finally:
            now = time.monotonic()
            self._next_vacuum_at = now + _COOLDOWN_FACTOR * (now - start)

    def _drop_deleted_terms(self) -> None:
        """Remove deleted terms from each search index, rebuilding an index if merging it is not enough."""
        db = SqliteConnection(self._writer)
        with sqlite.transaction(self._writer):
            for index in schema.list_search_indexes():
                if not db.index(index.name).drop_deleted_terms():
                    db.index(index.name).clear()
                    schema.fill_index(db, index)

    def _migrate(self) -> None:
        """Create the tables, or back up the file and upgrade them, unless the format is already current."""
        latest = schema.latest_format()
        if self._read_format() == latest:
            return
        with self.transaction() as db:
            version = self._read_format()  # another process may have been first
            if 0 < version < latest:
                sqlite.back_up(self._path, version)
            schema.upgrade(db, version)
            db.execute(f"PRAGMA user_version = {latest}")

    def _read_format(self) -> int:
        """Return the file's format number, or 0 if it is new. Raise if this version cannot read it."""
        version: int = self._writer.execute("PRAGMA user_version").fetchone()[0]
        schema.check_format(self._name, version)
        return version
