"""The adapter that runs the portable statements of `sql.py` on SQLite."""

import json
import re
import sqlite3
from collections.abc import Iterable, Mapping
from functools import lru_cache
from weakref import WeakSet

from recalletta_service.storage.sql import Values
from recalletta_service.storage.sqlite.index import Fts5Index

_LIST = re.compile(r"\bIN (\?|:\w+)")


class SqliteConnection:
    """One SQLite transaction, as a `sql.Connection`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._cursors = WeakSet[sqlite3.Cursor]()

    def close(self) -> None:
        """Close the open cursors. One that was not read to its end would keep its snapshot alive."""
        for cursor in list(self._cursors):
            cursor.close()

    def execute(self, statement: str, values: Values = ()) -> sqlite3.Cursor:
        """Translate a portable statement, run it, and return its cursor, which `close` will close."""
        cursor = self._db.execute(_translate_lists(statement), _bind_values(values))
        self._cursors.add(cursor)
        return cursor

    def executemany(self, statement: str, rows: Iterable[Values]) -> None:
        """Translate a portable statement, and run it for each row of values."""
        self._db.executemany(_translate_lists(statement), map(_bind_values, rows))

    def index(self, name: str) -> Fts5Index:
        """Return the full-text index of this name."""
        return Fts5Index(self._db, name)


@lru_cache(512)
def _translate_lists(statement: str) -> str:
    """Rewrite each `IN ?` of a statement to read its list from a JSON array."""
    return _LIST.sub(r"IN (SELECT value FROM json_each(\1))", statement)


def _bind_values(values: Values) -> Values:
    """Return a statement's values with each list encoded as a JSON array."""
    if isinstance(values, Mapping):
        return dict(zip(values, _bind_values(list(values.values())), strict=True))
    return [json.dumps(value) if isinstance(value, list) else value for value in values]
