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
from recalletta_service.storage.sql import Connection, paged
from recalletta_service.storage.sqlite.engine import SqliteDatabase

Counts = dict[str, int]  # the rows of each table


def back_up(source: Database, file: Path) -> Counts:
    """Write a SQLite database, which appears whole or not at all."""
    if os.path.lexists(file):
        raise RecallettaError(f"{file} exists. It was left untouched.", fix="name a new file")
    with (
        _explained(f"Cannot write {file}"),
        TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder,
    ):
        draft = Path(folder, "backup.db")
        with closing(SqliteDatabase(draft)) as target:
            counts = move(source, target)
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = DELETE")  # one file, readable on read-only media
        draft.rename(file)
    return counts


def restore(file: Path, target: Database, *, replace: bool) -> Counts:
    """Work from a copy, which may be upgraded. The new epoch tells clients to send all again."""
    with _explained(f"Cannot restore {file}"), TemporaryDirectory() as folder:
        copy = Path(folder, "backup.db")
        _copy_backup(file, copy)
        with closing(SqliteDatabase(copy, name=str(file))) as source:
            with source.transaction() as db:
                db.execute("UPDATE service SET epoch = ?", (schema.new_epoch(),))
            refusal = None if replace else "pass --replace to overwrite it"
            counts = _transfer(source, target, refusal)
    target.finish_erasing()
    return counts


def move(source: Database, target: Database) -> Counts:
    """Everything stays as it is, so keys and cursors go on working."""
    with _explained("Cannot copy the database"):
        return _transfer(source, target, "name an empty database")


def _transfer(source: Database, target: Database, refusal: str | None) -> Counts:
    """`refusal` is the advice to give if the target is in use, or None to overwrite it."""
    with source.snapshot() as origin:
        if not _in_use(origin):
            raise RecallettaError(
                "The database to copy has no users. Nothing was copied.",
                fix="check that it is the right one",
            )
    if refusal:  # before the lock as well: the target may be the source itself
        with target.snapshot() as db:
            _refuse_in_use(db, refusal)
    with target.replacing() as db:
        if refusal:
            _refuse_in_use(db, refusal)
        overwriting = _in_use(db)
        access = revocations.read(db)
        for table in reversed(schema.tables()):
            db.execute(f"DELETE FROM {table.name}")
        with source.snapshot() as origin:  # it would time out if it stayed open for the indexing
            counts = {table.name: _copy(origin, db, table) for table in schema.tables()}
        if overwriting:
            revocations.reapply(db, access)
        for index in schema.search_indexes():
            db.index(index.name).clear()
            schema.fill(db, index)
        db.execute("UPDATE service SET erasures = ?, vacuumed = 0, purged = 0", (overwriting,))
    return counts


def _copy(origin: Connection, db: Connection, table: schema.Table) -> int:
    marks = placeholders(table.columns)
    insert = f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({marks})"
    count = 0
    for rows in paged(origin, table.name, table.columns, table.key):
        db.executemany(insert, rows)
        count += len(rows)
    return count


def _in_use(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM users LIMIT 1").fetchall())


def _refuse_in_use(db: Connection, fix: str) -> None:
    if _in_use(db):
        raise RecallettaError("The database to fill already has users. Nothing changed.", fix=fix)


def _copy_backup(file: Path, copy: Path) -> None:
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
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise RecallettaError(
            f"{failure}: {getattr(error, 'strerror', None) or error}. Nothing changed.",
            fix="check the file, and that its folder and the temporary folder have room",
        ) from error
