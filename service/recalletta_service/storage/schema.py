"""The database's format number, and the migrations that create and upgrade its tables.

Each file in `migrations/` is named `NNNN_name.sql`, after the format that it leads to. The first is
the baseline, which creates the oldest released format from nothing.

One script serves both engines, in SQLite's dialect. `INTEGER PRIMARY KEY` numbers its rows on both,
and `CREATE SEARCH INDEX` is described in `sql.py`.
"""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from recalletta.errors import RecallettaError
from recalletta.model import new_id
from recalletta.store import sqlite
from recalletta.store.sqlite import decompress_text
from recalletta_service.storage.sql import Connection, IndexedText, iter_pages

_FOLDER = Path(__file__).with_name("migrations")
_SEARCH_INDEX = re.compile(r"CREATE SEARCH INDEX (\w+) ON (\w+) \((\w+), (\w+)\)")


class SearchIndex(NamedTuple):
    """A `CREATE SEARCH INDEX` statement: the index, its table, and its scope and text columns."""

    name: str
    table: str
    scope: str
    text: str


class Table(NamedTuple):
    """A table's name, columns and primary key, as a backup needs them to copy its rows."""

    name: str
    columns: list[str]
    key: list[str]
    numbered: bool  # the engine generates its keys


Step = str | SearchIndex  # one statement of a migration


@cache
def load_migrations() -> dict[int, list[Step]]:
    """Return each migration's steps, by the format that it leads to, oldest first."""
    return {
        int(path.name.partition("_")[0]): _parse_script(path.read_text(encoding="utf-8"))
        for path in sorted(_FOLDER.glob("*.sql"))
    }


def latest_format() -> int:
    """Return the format that this version reads and writes."""
    return max(load_migrations())


def check_format(name: str, version: int) -> None:
    """Raise if a format is newer than this version's, or older than the baseline.

    Format 0 is an empty database, and passes. `name` names the database in the error.
    """
    sqlite.refuse_newer_format(name, version, latest_format())
    oldest = min(load_migrations())
    if 0 < version < oldest:
        raise RecallettaError(
            f"{name} was written by a development version of recalletta (format {version}; this "
            f"one reads {oldest} and later). It was left untouched.",
            fix="upgrade it with recalletta 0.1.0 first, or start with a new database",
        )


def upgrade(db: Connection, version: int, translate: Callable[[str], str] = str) -> None:
    """Apply the migrations that follow format `version`, and give a new database its epoch (id).

    `translate` rewrites each statement for the engine, and by default changes nothing. New search
    indexes are created and filled. The caller holds the lock, and stores the new format number.
    """
    for step in _list_steps_after(version):
        if isinstance(step, str):
            db.execute(translate(step))
        else:
            db.index(step.name).create()
            fill_index(db, step)
    if version == 0:
        db.execute("INSERT INTO service (epoch) VALUES (?)", (new_epoch(),))


def new_epoch() -> str:
    """Return a random id for a new or restored database."""
    return new_id()


def fill_index(db: Connection, index: SearchIndex) -> None:
    """Add all of a table's rows to its search index, which must be empty."""
    for rows in iter_pages(db, index.table, ["number", index.scope, index.text], ["number"]):
        db.index(index.name).add(
            IndexedText(number, scope, decompress_text(text) if isinstance(text, bytes) else text)
            for number, scope, text in rows
        )


def list_search_indexes() -> list[SearchIndex]:
    """Return the search indexes that the migrations declare."""
    return [step for step in _list_steps_after(0) if isinstance(step, SearchIndex)]


@cache
def list_tables() -> list[Table]:
    """Return the latest format's tables, oldest first, by running the migrations in memory."""
    with closing(sqlite3.connect(":memory:")) as db:
        for step in _list_steps_after(0):
            if isinstance(step, str):
                db.execute(step)
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        return [_describe_table(db, name) for (name,) in names.fetchall()]


def _list_steps_after(version: int) -> list[Step]:
    """Return, in order, the steps of all migrations to formats after `version`."""
    return [
        step for number, steps in load_migrations().items() if number > version for step in steps
    ]


def _describe_table(db: sqlite3.Connection, name: str) -> Table:
    """Return a table's columns and primary key, as SQLite reports them."""
    found = db.execute("SELECT pk, name, type FROM pragma_table_info(?)", (name,)).fetchall()
    key = {column: type for place, column, type in sorted(found) if place}
    return Table(name, [column for _, column, _ in found], [*key], [*key.values()] == ["INTEGER"])


def _parse_script(script: str) -> list[Step]:
    """Split a migration into statements without comments, parsing each `CREATE SEARCH INDEX`."""
    statements = filter(None, map(str.strip, re.sub(r"--.*", "", script).split(";")))
    return [
        SearchIndex(*found.groups()) if (found := _SEARCH_INDEX.fullmatch(statement)) else statement
        for statement in statements
    ]
