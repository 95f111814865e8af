"""Opening the local store."""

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
from recalletta.store import sqlite

_MIGRATIONS = Path(__file__).with_name("migrations")
REBUILDING = "rebuilding"  # the folder that has a damaged store until another is in its place
DAMAGED = "damaged-"  # and how its name begins afterwards
_SIGNS_OF_A_STORE = ("safeguards", "index/meta.json", REBUILDING)
_UPGRADE_WAIT_MS = 1000
_SMALLEST = 512  # bytes; SQLite takes some shorter files for new databases


def database_path() -> Path:
    return Path(paths.data_dir(), "store.db")


def damaged_folders() -> list[Path]:
    """The folders of damaged stores. They hold text, so they go with the next erasure."""
    return sorted(path for path in Path(paths.data_dir()).glob(f"{DAMAGED}*") if path.is_dir())


class Store:
    """One connection to the store, for one thread at a time.

    Where the data folder is read-only, it shows the store as it was when opened, and writes fail.
    """

    def __init__(self, busy_seconds: float = sqlite.BUSY_SECONDS, path: Path | None = None) -> None:
        self.path = path or database_path()
        self.is_read_only = path is None and paths.is_read_only()
        self.is_muted = False  # see `outbox.muted`
        self._is_hurried = busy_seconds < sqlite.BUSY_SECONDS
        # Asked first: by the time another process has left such a sign, its store is there.
        had_data = any((self.path.parent / sign).exists() for sign in _SIGNS_OF_A_STORE)
        if had_data and not self._file():  # opening it would also discard its WAL
            raise sqlite.damage("it is missing or empty, but there was one")
        self.db = self._connect(busy_seconds)
        try:
            if had_data and not self.value("PRAGMA user_version"):
                raise sqlite.damage("it is empty, but it had data")
            version = self.value("PRAGMA user_version")
            self._prepare()
            self.machine: str = self.get("machine")
            if 0 < version < self.value("PRAGMA user_version"):
                from recalletta.store.projects import inheritance

                with self.if_writable(_UPGRADE_WAIT_MS):  # else the next upkeep does it
                    inheritance.upgrade(self)
            self._opened = self._file()
        except BaseException:
            self.db.close()
            raise

    def _connect(self, busy_seconds: float) -> sqlite3.Connection:
        if not self.is_read_only:
            return sqlite.connect(self.path, busy_seconds)
        from recalletta.store import readonly

        return readonly.connect(self.path, busy_seconds)

    def _prepare(self) -> None:
        """Bring the store to this release's format; if it is read-only, a copy in memory."""
        if not self.is_read_only:
            # A power cut may undo the last commits, but never part of one: they are read again.
            self.db.execute("PRAGMA synchronous = NORMAL")
            sqlite.migrate(self.db, self.path, _MIGRATIONS)
        elif not sqlite.is_migrated(self.db, self.path, _MIGRATIONS):
            from recalletta.store import readonly

            with closing(self.db) as older:
                self.db = readonly.copy_to_memory(older)
            sqlite.migrate(self.db, self.path, _MIGRATIONS, is_copy=True)
            self.db.execute("PRAGMA query_only = ON")

    def refresh(self) -> None:
        """Make a read-only store show what has been committed since it was opened."""
        self.db.close()
        self.db = self._connect(sqlite.BUSY_SECONDS)
        self._prepare()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        if self.db.total_changes and not (self._is_hurried or self.is_read_only):
            self.save_safeguards()
        self.close()

    def _file(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return (status.st_dev, status.st_ino) if status.st_size >= _SMALLEST else None

    def is_in_place(self) -> bool:
        """SQLite goes on writing to a file that was deleted or replaced, where nobody reads it.

        A read-only store is a view of one moment, so whoever keeps one must open it anew too.
        """
        return not self.is_read_only and self._file() == self._opened

    def save_safeguards(self) -> None:
        from recalletta.store.recovery import choices_backup

        if self.is_in_place():
            choices_backup.save(self.db, self.path.parent)

    def close(self) -> None:
        self.db.close()

    def transaction(self) -> AbstractContextManager[None]:
        return sqlite.transaction(self.db)

    @contextmanager
    def if_writable(self, wait_ms: int = 0) -> Iterator[None]:
        """For writes worth no error: a busy, full or read-only store ends the block."""
        with sqlite.waiting_at_most(self.db, wait_ms), suppress(sqlite3.OperationalError):
            yield

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.db.execute(sql, values)

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.db.execute(sql, values)]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(sql, values).fetchone()
        return row[0] if row else None

    def get(self, key: str, default: Any = None) -> Any:
        """A small fact about the store as a whole."""
        text = self.value("SELECT value FROM meta WHERE key = ?", key)
        return default if text is None else msgspec.json.decode(text)

    def set(self, key: str, value: object) -> None:
        if value is None:
            self.run("DELETE FROM meta WHERE key = ?", key)
        else:
            self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, as_json(value))


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def check(store: Store, *, thoroughly: bool = False) -> None:
    """Raise any damage. To be thorough is to compare the indexes, and to read every text."""
    if (
        verdict := store.value(f"PRAGMA {'integrity' if thoroughly else 'quick'}_check(1)")
    ) != "ok":
        raise sqlite.damage(" ".join(verdict.replace("*** in database main ***", "").split()))
    if not thoroughly:
        return
    for table in store.column("SELECT name FROM sqlite_master WHERE type = 'table'"):
        deque(store.run(f'SELECT * FROM "{table}"'), maxlen=0)
    for (body,) in store.run("SELECT body FROM messages"):
        sqlite.unpack(body)


def explain(error: sqlite3.Error) -> RecallettaError:
    """A database error in the user's terms."""
    where = f"The store at {Path(paths.data_dir(), 'store.db')}"
    if sqlite.is_damage(error):
        reason = str(error).partition(" with text ")[0]  # Python quotes what it cannot decode
        return RecallettaError(
            f"{where} is damaged ({reason}). It was left as it is.", fix="recalletta doctor --fix"
        )
    if sqlite.code_of(error) == sqlite3.SQLITE_READONLY and paths.is_read_only():
        return ReadOnlyData(paths.data_dir())
    fixes = {
        sqlite3.SQLITE_BUSY: "try again when the program that holds it has finished",
        sqlite3.SQLITE_FULL: "free some disk space and try again",
    }
    return RecallettaError(
        f"{where} cannot be used: {error}. What was stored before is safe.",
        fix=fixes.get(sqlite.code_of(error), "check the folder's permissions and free space"),
    )


def describe(error: BaseException) -> str:
    """An error in words that are safe to log: an unforeseen one may quote a transcript."""
    if isinstance(error, sqlite3.Error):
        error = explain(error)
    if isinstance(error, RecallettaError):
        return error.explain()
    if isinstance(error, OSError):
        return str(error)
    places = traceback.extract_tb(error.__traceback__)[-3:]
    return f"{type(error).__name__} in " + ", ".join(f"{p.name}:{p.lineno}" for p in places)
