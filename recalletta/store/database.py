"""Opening the local store."""

import sqlite3
import traceback
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.store import sqlite

_MIGRATIONS = Path(__file__).with_name("migrations")


def database_path() -> Path:
    return Path(paths.in_data("store.db"))


class Store:
    """One connection to the store, for one thread at a time."""

    def __init__(self, busy_seconds: float = sqlite.BUSY_SECONDS) -> None:
        self.path = database_path()
        self.is_muted = False  # see `outbox.muted`
        self.db = sqlite.connect(self.path, busy_seconds)
        try:
            # A power cut may undo the last commits, but never part of one: they are read again.
            self.db.execute("PRAGMA synchronous = NORMAL")
            sqlite.migrate(self.db, self.path, _MIGRATIONS)
            self.machine: str = self.get("machine")
        except BaseException:
            self.db.close()
            raise

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    def transaction(self) -> AbstractContextManager[None]:
        return sqlite.transaction(self.db)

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


def explain(error: sqlite3.Error) -> RecallettaError:
    """A database error in the user's terms."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    where = f"The store at {Path(paths.data_dir(), 'store.db')}"
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return RecallettaError(
            f"{where} is damaged ({error}). It was left as it is.",
            fix="move that file away, then run `recalletta import`",
        )
    fixes = {
        sqlite3.SQLITE_BUSY: "try again when the program that holds it has finished",
        sqlite3.SQLITE_FULL: "free some disk space and try again",
    }
    return RecallettaError(
        f"{where} cannot be used: {error}. What was stored before is safe.",
        fix=fixes.get(code, "check the folder's permissions and free space"),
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
