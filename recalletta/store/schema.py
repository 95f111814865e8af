"""The store's format number, and the migrations that upgrade it.

Each file in `migrations/` is named `NNNN_name.sql`, after the format that it leads to. The first
is the baseline, which creates the oldest released format from nothing.
"""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from recalletta.errors import RecallettaError
from recalletta.store import sqlite

MIGRATIONS_FOLDER = Path(__file__).with_name("migrations")


def is_current(db: sqlite3.Connection, path: Path) -> bool:
    """Return whether a database has the latest format. Raise an error if it cannot be upgraded."""
    scripts = _list_scripts()
    return _read_format(db, path, scripts) == max(scripts)


def migrate(db: sqlite3.Connection, path: Path, *, is_copy: bool = False) -> None:
    """Apply the migrations that a database lacks, in one transaction and after a backup.

    A copy in memory (`is_copy`) needs no backup.
    """
    if is_current(db, path):
        return
    scripts = _list_scripts()
    with sqlite.transaction(db):
        # Again, since another process may have been first.
        version = _read_format(db, path, scripts)
        missing = sorted(number for number in scripts if number > version)
        if version and missing and not is_copy:
            sqlite.back_up(path, version)
        for number in missing:
            script = (MIGRATIONS_FOLDER / scripts[number]).read_text(encoding="utf-8")
            for statement in _split_statements(script):
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {max(scripts)}")


def _list_scripts() -> dict[int, str]:
    """Return the file name of each migration, by the format that it leads to."""
    names = (name for name in os.listdir(MIGRATIONS_FOLDER) if name.endswith(".sql"))
    return {int(name.partition("_")[0]): name for name in names}


def _read_format(db: sqlite3.Connection, path: Path, scripts: dict[int, str]) -> int:
    """Return a database's format, or 0 if it is empty. Raise an error if it is too new or too old."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    sqlite.refuse_newer_format(str(path), version, max(scripts))
    if 0 < version < min(scripts):
        raise RecallettaError(
            f"{path} was written by a development version of recalletta (format {version}; this "
            f"one reads {min(scripts)} and later). It was left untouched.",
            fix=f"open it once with recalletta 0.1.0, or move {path.parent} away to start afresh",
        )
    return version


def _split_statements(script: str) -> Iterator[str]:
    """Yield each statement of an SQL script.

    `executescript` cannot be used, since it commits the transaction that makes a migration atomic.
    """
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
