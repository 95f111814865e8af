"""Backup, restore and move. Each copies every table from one database into another."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from recalletta.errors import RecallettaError
from recalletta.store.database import placeholders
from recalletta_service.storage import revocations, schema
from recalletta_service.storage.database import Database
from recalletta_service.storage.sql import Connection, iter_pages
from recalletta_service.storage.sqlite.engine import SqliteDatabase

RowCounts = dict[str, int]  # the rows of each table


def back_up(source: Database, file: Path) -> RowCounts:
    """Copy a database to a new SQLite file, which appears whole or not at all. Return the row
    counts.

    Raise if the file exists, or the database has no users.
    """
    if os.path.lexists(file):
        raise RecallettaError(f"{file} exists. It was left untouched.", fix="name a new file")
    with (
        _explain_file_errors(f"Cannot write {file}"),
        TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder,
    ):
        draft = Path(folder, "backup.db")
        with closing(SqliteDatabase(draft)) as target:
            counts = move_database(source, target)
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = DELETE")  # one file, readable on read-only media
        draft.rename(file)
    return counts


def restore_backup(file: Path, target: Database, *, replace: bool) -> RowCounts:
    """Fill `target` from a backup file, and return the row counts.

    Raise if the backup is damaged, or if `target` has users and `replace` is False. With `replace`,
    the old data is purged from disk, and keys and shares that `target` had revoked stay revoked.
    The file is not changed: a temporary copy is upgraded if need be. That copy gets a new epoch
    (database id), which tells clients to upload everything again.
    """
    with _explain_file_errors(f"Cannot restore {file}"), TemporaryDirectory() as folder:
        copy = Path(folder, "backup.db")
        _copy_backup(file, copy)
        with closing(SqliteDatabase(copy, name=str(file))) as source:
            with source.transaction() as db:
                db.execute("UPDATE service SET epoch = ?", (schema.new_epoch(),))
            fix_if_in_use = None if replace else "pass --replace to overwrite it"
            counts = _copy_database(source, target, fix_if_in_use)
    target.finish_erasing()
    return counts


def move_database(source: Database, target: Database) -> RowCounts:
    """Copy a database into an empty one, and return the row counts. The source is not changed.

    The epoch (database id) is copied too, so that clients' cursors go on working. Raise if the
    target has users, or the source has none.
    """
    with _explain_file_errors("Cannot copy the database"):
        return _copy_database(source, target, "name an empty database")


def _copy_database(source: Database, target: Database, fix_if_in_use: str | None) -> RowCounts:
    """Replace all of `target`'s rows with `source`'s in one transaction, and return the row counts.

    The search indexes are rebuilt. Raise if the source has no users. If the target has users, raise
    with the advice `fix_if_in_use`. If that is None, overwrite them instead, keep revoked what the
    target had revoked, and record an erasure so that the old data is purged later.
    """
    with source.snapshot() as origin:
        if not _has_users(origin):
            raise RecallettaError(
                "The database to copy has no users. Nothing was copied.",
                fix="check that it is the right one",
            )
    if fix_if_in_use:  # before the lock as well: the target may be the source itself
        with target.snapshot() as db:
            _raise_if_in_use(db, fix_if_in_use)
    with target.exclusive_transaction() as db:
        if fix_if_in_use:
            _raise_if_in_use(db, fix_if_in_use)
        overwriting = _has_users(db)
        access = revocations.read_access(db)
        for table in reversed(schema.list_tables()):
            db.execute(f"DELETE FROM {table.name}")
        with source.snapshot() as origin:  # it would time out if it stayed open for the indexing
            counts = {table.name: _copy_table(origin, db, table) for table in schema.list_tables()}
        if overwriting:
            revocations.reapply(db, access)
        for index in schema.list_search_indexes():
            db.index(index.name).clear()
            schema.fill_index(db, index)
        db.execute("UPDATE service SET erasures = ?, vacuumed = 0, purged = 0", (overwriting,))
    return counts


def _copy_table(origin: Connection, db: Connection, table: schema.Table) -> int:
    """Copy one table's rows from `origin` to `db`, and return how many there were."""
    marks = placeholders(table.columns)
    insert = f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({marks})"
    count = 0
    for rows in iter_pages(origin, table.name, table.columns, table.key):
        db.executemany(insert, rows)
        count += len(rows)
    return count


def _has_users(db: Connection) -> bool:
    """Return True if the database has any user."""
    return bool(db.execute("SELECT 1 FROM users LIMIT 1").fetchall())


def _raise_if_in_use(db: Connection, fix: str) -> None:
    """Raise, with the advice `fix`, if the database has any user."""
    if _has_users(db):
        raise RecallettaError("The database to fill already has users. Nothing changed.", fix=fix)


def _copy_backup(file: Path, copy: Path) -> None:
    """Copy a backup file to `copy`. Raise if it is damaged, or is not a backup of the service."""
    file.open("rb").close()  # says more than SQLite would of a file that cannot be opened
    with (
        closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as backup,
        closing(sqlite3.connect(copy)) as db,
    ):
        if not backup.execute("SELECT 1 FROM sqlite_master WHERE name = 'service'").fetchall():
            raise sqlite3.DatabaseError("it is not a backup of the service")
        backup.backup(db)
        if db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
            raise sqlite3.DatabaseError("it is damaged")


@contextmanager
def _explain_file_errors(failure: str) -> Iterator[None]:
    """Turn an OS or SQLite error in the block into a `RecallettaError` that begins with `failure`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise RecallettaError(
            f"{failure}: {getattr(error, 'strerror', None) or error}. Nothing changed.",
            fix="check the file, and that its folder and the temporary folder have room",
        ) from error
