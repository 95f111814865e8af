"""The migrations: one script for both engines, in SQLite's dialect.

`INTEGER PRIMARY KEY` numbers its rows on both, and `CREATE SEARCH INDEX` is described in `sql.py`.
"""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from recalletta.model import new_id
from recalletta.store import sqlite
from recalletta.store.sqlite import unpack
from recalletta_service.storage.sql import Connection, IndexedText, iter_pages

_FOLDER = Path(__file__).with_name("migrations")
_SEARCH_INDEX = re.compile(r"CREATE SEARCH INDEX (\w+) ON (\w+) \((\w+), (\w+)\)")


class SearchIndex(NamedTuple):
    name: str
    table: str
    scope: str
    text: str


class Table(NamedTuple):
    name: str
    columns: list[str]
    key: list[str]
    numbered: bool  # the engine gives out its keys


Step = str | SearchIndex


@cache
def migrations() -> list[list[Step]]:
    return [_steps(path.read_text(encoding="utf-8")) for path in sorted(_FOLDER.glob("*.sql"))]


def search_indexes() -> list[SearchIndex]:
    return [step for step in _steps_after(0) if isinstance(step, SearchIndex)]


@cache
def tables() -> list[Table]:
    """What the migrations make, oldest first, found by running them."""
    with closing(sqlite3.connect(":memory:")) as db:
        for step in _steps_after(0):
            if isinstance(step, str):
                db.execute(step)
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        return [_table(db, name) for (name,) in names.fetchall()]


def upgrade(db: Connection, version: int, translate: Callable[[str], str] = str) -> None:
    """Apply the migrations that follow `version`. The caller holds the lock."""
    for step in _steps_after(version):
        if isinstance(step, str):
            db.execute(translate(step))
        else:
            db.index(step.name).create()
            fill(db, step)
    if version == 0:
        db.execute("INSERT INTO service (epoch) VALUES (?)", (new_epoch(),))


def new_epoch() -> str:
    return new_id()


def fill(db: Connection, index: SearchIndex) -> None:
    """Add all of its table's rows to an empty index."""
    for rows in iter_pages(db, index.table, ["number", index.scope, index.text], ["number"]):
        db.index(index.name).add(
            IndexedText(number, scope, unpack(text) if isinstance(text, bytes) else text)
            for number, scope, text in rows
        )


def refuse_newer(name: str, version: int) -> None:
    sqlite.refuse_newer(name, version, len(migrations()))


def _steps_after(version: int) -> list[Step]:
    return [step for migration in migrations()[version:] for step in migration]


def _table(db: sqlite3.Connection, name: str) -> Table:
    found = db.execute("SELECT pk, name, type FROM pragma_table_info(?)", (name,)).fetchall()
    key = {column: type for place, column, type in sorted(found) if place}
    return Table(name, [column for _, column, _ in found], [*key], [*key.values()] == ["INTEGER"])


def _steps(script: str) -> list[Step]:
    statements = filter(None, map(str.strip, re.sub(r"--.*", "", script).split(";")))
    return [
        SearchIndex(*found.groups()) if (found := _SEARCH_INDEX.fullmatch(statement)) else statement
        for statement in statements
    ]
