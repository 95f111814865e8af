"""The migrations: one script for both engines, in SQLite's dialect.

`INTEGER PRIMARY KEY` numbers its rows on both, and `CREATE SEARCH INDEX` is described in `sql.py`.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from recalletta.errors import RecallettaError
from recalletta.store.sqlite import unpack
from recalletta_service.storage.sql import Connection, Indexed

_FOLDER = Path(__file__).with_name("migrations")
_PAGE = 500
_SEARCH_INDEX = re.compile(r"CREATE SEARCH INDEX (\w+) ON (\w+) \((\w+), (\w+)\)")


class SearchIndex(NamedTuple):
    name: str
    table: str
    scope: str
    text: str


Step = str | SearchIndex


@cache
def migrations() -> list[list[Step]]:
    return [_steps(path.read_text(encoding="utf-8")) for path in sorted(_FOLDER.glob("*.sql"))]


def search_indexes(version: int | None = None) -> list[SearchIndex]:
    steps = (step for migration in migrations()[:version] for step in migration)
    return [step for step in steps if isinstance(step, SearchIndex)]


def fill(db: Connection, index: SearchIndex) -> None:
    """Add all of its table's rows to an empty index."""
    page = (
        f"SELECT number, {index.scope}, {index.text} FROM {index.table}"
        f" WHERE number > ? ORDER BY number LIMIT {_PAGE}"
    )
    last = -(2**63)
    while rows := db.execute(page, (last,)).fetchall():
        db.index(index.name).add(
            Indexed(number, scope, unpack(text) if isinstance(text, bytes) else text)
            for number, scope, text in rows
        )
        last = rows[-1][0]


def refuse_newer(name: str, version: int) -> None:
    if version > (known := len(migrations())):
        raise RecallettaError(
            f"{name} was written by a newer recalletta (format {version}; this one reads up to "
            f"{known}). It was left untouched.",
            fix="upgrade recalletta",
        )


def _steps(script: str) -> list[Step]:
    statements = filter(None, map(str.strip, re.sub(r"--.*", "", script).split(";")))
    return [
        SearchIndex(*found.groups()) if (found := _SEARCH_INDEX.fullmatch(statement)) else statement
        for statement in statements
    ]
