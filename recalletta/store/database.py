"""The connection to the local store, its integrity check, and messages for its errors."""

import sqlite3
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from recalletta import paths
from recalletta.errors import ReadOnlyData, RecallettaError
from recalletta.store import meta, schema, sqlite

MACHINE_ID = meta.Key[str]("machine", "")  # random, and made with the store
REBUILD_FOLDER = "rebuilding"  # the folder that holds a damaged store until a new one is in place
DAMAGED_FOLDER_PREFIX = "damaged-"  # how that folder's name begins afterwards
# If one of these is in the data folder, a missing or empty database is damage, not a first run.
_SIGNS_OF_A_STORE = ("safeguards", "index/meta.json", REBUILD_FOLDER)
_UPGRADE_WAIT_MS = 1000
_MIN_DATABASE_BYTES = 512  # bytes; SQLite takes some shorter files for new databases


def database_path() -> Path:
    """Return the path of the store's database file."""
    return Path(paths.data_dir(), "store.db")


def damaged_folders() -> list[Path]:
    """Return the folders in which damaged stores were set aside. The next purge deletes them."""
    return sorted(
        path for path in Path(paths.data_dir()).glob(f"{DAMAGED_FOLDER_PREFIX}*") if path.is_dir()
    )


class Store:
    """One connection to the local store, for one thread at a time. Opening it creates or upgrades
    the database.

    If the data folder is read-only, it shows the store as it was when opened, and writes fail.
    """

    def __init__(self, busy_seconds: float = sqlite.BUSY_SECONDS, path: Path | None = None) -> None:
        """Open the database at `path`, by default the data folder's, and create or migrate it.

        `busy_seconds` is how long to wait for a lock. After a migration, pass privacy flags on to
        nested projects. Raise a database error if the file is missing or empty although the folder
        shows that there was a store.
        """
        self.path = path or database_path()
        self.is_read_only = path is None and paths.is_read_only()
        self.is_muted = False  # see `outbox.muted`
        self._has_short_timeout = busy_seconds < sqlite.BUSY_SECONDS
        # Look for the signs first: once another process has left one, its database exists.
        had_data = any((self.path.parent / sign).exists() for sign in _SIGNS_OF_A_STORE)
        if had_data and not self._file_id():  # opening it would also discard its WAL
            raise sqlite.damage_error("it is missing or empty, but there was one")
        self.db = self._connect(busy_seconds)
        try:
            if had_data and not self.value("PRAGMA user_version"):
                raise sqlite.damage_error("it is empty, but it had data")
            version = self.value("PRAGMA user_version")
            self._upgrade_format()
            self.machine = MACHINE_ID.get(self)
            if 0 < version < self.value("PRAGMA user_version"):
                from recalletta.store.projects import inheritance

                with self.optional_write(_UPGRADE_WAIT_MS):  # otherwise the next refresh does it
                    inheritance.refresh_after_upgrade(self)
            self._opened_file_id = self._file_id()
        except BaseException:
            self.db.close()
            raise

    def _connect(self, busy_seconds: float) -> sqlite3.Connection:
        """Open the database file, as a read-only snapshot if the data folder cannot be written."""
        if not self.is_read_only:
            return sqlite.connect(self.path, busy_seconds)
        from recalletta.store import readonly

        return readonly.connect(self.path, busy_seconds)

    def _upgrade_format(self) -> None:
        """Migrate the store to this release's format, and set `synchronous` to NORMAL.

        If the store is read-only and outdated, switch to a migrated copy in memory instead.
        """
        if not self.is_read_only:
            # A power cut may undo the last commits, but never part of one. Capture reads them again.
            self.db.execute("PRAGMA synchronous = NORMAL")
            schema.migrate(self.db, self.path)
        elif not schema.is_current(self.db, self.path):
            from recalletta.store import readonly

            with closing(self.db) as older:
                self.db = readonly.copy_to_memory(older)
            schema.migrate(self.db, self.path, is_copy=True)
            self.db.execute("PRAGMA query_only = ON")

    def refresh(self) -> None:
        """Reopen a read-only store, so that it shows what was committed since it was opened."""
        self.db.close()
        self.db = self._connect(sqlite.BUSY_SECONDS)
        self._upgrade_format()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        """Close the connection, after backing up the user's privacy choices if it wrote anything.

        A store that is read-only, or was opened with a shortened lock timeout, makes no backup.
        """
        if self.db.total_changes and not (self._has_short_timeout or self.is_read_only):
            self.back_up_choices()
        self.close()

    def _file_id(self) -> tuple[int, int] | None:
        """Return the device and inode of the database file, or None if it is missing or too short."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return (status.st_dev, status.st_ino) if status.st_size >= _MIN_DATABASE_BYTES else None

    def is_file_current(self) -> bool:
        """Return whether the file at the store's path is still the one that this connection opened.

        On False the caller should open a new store, since SQLite goes on writing to a deleted or
        replaced file. A read-only store is a snapshot, so it is never current.
        """
        return not self.is_read_only and self._file_id() == self._opened_file_id

    def back_up_choices(self) -> None:
        """Copy the user's privacy choices to a file beside the database, so that they survive
        damage.

        Do nothing if the store is read-only, or its file was deleted or replaced.
        """
        from recalletta.store.recovery import choices_backup

        if self.is_file_current():
            choices_backup.save(self.db, self.path.parent)

    def release_memory(self) -> None:
        """Free the connection's page cache."""
        self.run("PRAGMA shrink_memory")

    def close(self) -> None:
        """Close the connection."""
        self.db.close()

    def transaction(self) -> AbstractContextManager[None]:
        """Return a context that commits all its writes or none. A nested one joins the outer one."""
        return sqlite.transaction(self.db)

    @contextmanager
    def optional_write(self, wait_ms: int = 0) -> Iterator[None]:
        """Run a block of writes, and abandon it silently if the store is busy, full or read-only.

        Wait at most `wait_ms` for a lock. This begins no transaction.
        """
        with sqlite.busy_timeout(self.db, wait_ms), suppress(sqlite3.OperationalError):
            yield

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        """Execute an SQL statement, and return its cursor."""
        return self.db.execute(sql, values)

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Return all rows of a query."""
        return self.db.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        """Return the first column of every row of a query."""
        return [row[0] for row in self.db.execute(sql, values)]

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of a query's first row, or None if there is no row."""
        row = self.db.execute(sql, values).fetchone()
        return row[0] if row else None


def as_json(value: object) -> str:
    """Return a value as JSON text."""
    return msgspec.json.encode(value).decode()


def placeholders(values: Sequence[object]) -> str:
    """Return one SQL `?` for each value, separated by commas."""
    return ", ".join("?" * len(values))


def check_integrity(store: Store, *, thoroughly: bool = False) -> None:
    """Raise a database error if the store is damaged.

    A thorough check also compares the indexes with their tables, and reads every row and message.
    """
    pragma = "integrity_check" if thoroughly else "quick_check"
    verdict = store.value(f"PRAGMA {pragma}(1)")
    if verdict != "ok":
        raise sqlite.damage_error(" ".join(verdict.replace("*** in database main ***", "").split()))
    if not thoroughly:
        return
    for table in store.column("SELECT name FROM sqlite_master WHERE type = 'table'"):
        deque(store.run(f'SELECT * FROM "{table}"'), maxlen=0)
    for (body,) in store.run("SELECT body FROM messages"):
        sqlite.decompress_text(body)


def explain_error(error: sqlite3.Error) -> RecallettaError:
    """Return a database error as a message for the user, with the next step to take."""
    subject = f"The store at {Path(paths.data_dir(), 'store.db')}"
    if sqlite.is_damage(error):
        reason = str(error).partition(" with text ")[0]  # Python quotes what it cannot decode
        return RecallettaError(
            f"{subject} is damaged ({reason}). It was left as it is.", fix="recalletta doctor --fix"
        )
    if sqlite.result_code(error) == sqlite3.SQLITE_READONLY and paths.is_read_only():
        return ReadOnlyData(paths.data_dir())
    fixes = {
        sqlite3.SQLITE_BUSY: "try again when the program that holds it has finished",
        sqlite3.SQLITE_FULL: "free some disk space and try again",
    }
    return RecallettaError(
        f"{subject} cannot be used: {error}. What was stored before is safe.",
        fix=fixes.get(sqlite.result_code(error), "check the folder's permissions and free space"),
    )


def describe_error(error: BaseException) -> str:
    """Return a description of an error that is safe to log.

    An unexpected error may quote a transcript, so only its type and last stack frames are given.
    """
    if isinstance(error, sqlite3.Error):
        error = explain_error(error)
    if isinstance(error, RecallettaError):
        return error.explain()
    if isinstance(error, OSError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return f"{type(error).__name__} in " + ", ".join(f"{f.name}:{f.lineno}" for f in frames)
