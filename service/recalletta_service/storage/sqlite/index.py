"""A search index as an FTS5 table. It holds terms, and no copy of the text."""

import sqlite3
from collections.abc import Iterable, Iterator

from recalletta_service.storage import tokenize
from recalletta_service.storage.sql import Indexed

_LONGEST_STRUCTURE = 1000  # bytes; about 500 levels


class Fts5Index:
    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db = db
        self._name = name

    def create(self) -> None:
        self._db.execute(
            f"CREATE VIRTUAL TABLE {self._name} USING fts5"
            f" (scope, text, content = '', tokenize = '{tokenize.TOKENIZER}')"
        )

    def add(self, rows: Iterable[Indexed]) -> None:
        self._db.executemany(
            f"INSERT INTO {self._name} (rowid, scope, text) VALUES (?, ?, ?)", _values(rows)
        )

    def remove(self, rows: Iterable[Indexed]) -> None:
        self._db.executemany(
            f"INSERT INTO {self._name} ({self._name}, rowid, scope, text)"
            " VALUES ('delete', ?, ?, ?)",
            _values(rows),
        )

    def matching(self, scopes: list[int], phrase: str) -> tuple[str, dict[str, object]]:
        # LIMIT -1 keeps the subquery from being flattened into one where bm25() is not allowed.
        subquery = (
            f"SELECT rowid AS number, -bm25({self._name}, 0, {tokenize.WEIGHT}) AS score"
            f" FROM {self._name} WHERE {self._name} MATCH :search_query LIMIT -1"
        )
        query = f"scope: ({_any_of(map(_scope, scopes))}) AND text: ({_any_of([phrase])})"
        return subquery, {"search_query": query}

    def drop_deleted_terms(self) -> bool:
        """A removal only adds markers, which repeat the terms. False if some may be left."""
        self._command("optimize")
        # FTS5 drops markers only when it merges into its highest level, and `optimize` can stop
        # short of that in a small index. It also adds levels, until an older SQLite calls the index
        # corrupt. Row 10 lists the levels, lowest first, and an empty level is two zero bytes.
        found = self._db.execute(f"SELECT block FROM {self._name}_data WHERE id = 10")
        [(structure,)] = found.fetchall()
        return not structure.endswith(b"\0\0") and len(structure) <= _LONGEST_STRUCTURE

    def clear(self) -> None:
        self._command("delete-all")

    def _command(self, command: str) -> None:
        self._db.execute(f"INSERT INTO {self._name} ({self._name}) VALUES (?)", (command,))


def _values(rows: Iterable[Indexed]) -> Iterator[tuple[int, str, str]]:
    return ((row.number, _scope(row.scope), tokenize.indexed(row.text)) for row in rows if row.text)


def _scope(scope: int) -> str:
    """A term that text is unlikely to share, as a small number would."""
    return f"0scope{scope}"


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join('"{}"'.format(phrase.replace('"', '""')) for phrase in phrases)
