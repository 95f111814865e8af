"""Portable statements, run by SQLite."""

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
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._cursors = WeakSet[sqlite3.Cursor]()

    def close(self) -> None:
        """A cursor that was not read to its end would keep its snapshot past the transaction."""
        for cursor in list(self._cursors):
            cursor.close()

    def execute(self, statement: str, values: Values = ()) -> sqlite3.Cursor:
        self._cursors.add(cursor := self._db.execute(_translated(statement), _bound(values)))
        return cursor

    def executemany(self, statement: str, rows: Iterable[Values]) -> None:
        self._db.executemany(_translated(statement), map(_bound, rows))

    def index(self, name: str) -> Fts5Index:
        return Fts5Index(self._db, name)


@lru_cache(512)
def _translated(statement: str) -> str:
    return _LIST.sub(r"IN (SELECT value FROM json_each(\1))", statement)


def _bound(values: Values) -> Values:
    if isinstance(values, Mapping):
        return dict(zip(values, _bound(list(values.values())), strict=True))
    return [json.dumps(value) if isinstance(value, list) else value for value in values]
