"""The full-text index on SQLite: an FTS5 table that holds terms, and no copy of the text."""

import sqlite3
from collections.abc import Iterable, Iterator

from recalletta_service.storage import tokenize
from recalletta_service.storage.sql import IndexedText

_MAX_STRUCTURE_BYTES = 1000  # about 500 levels


class Fts5Index:
    """A `sql.Index` on SQLite."""

    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db = db
        self._name = name

    def create(self) -> None:
        """Create the FTS5 table, with one column for the scope (the user) and one for the text."""
        self._db.execute(
            f"CREATE VIRTUAL TABLE {self._name} USING fts5"
            f" (scope, text, content = '', tokenize = '{tokenize.TOKENIZER}')"
        )

    def add(self, rows: Iterable[IndexedText]) -> None:
        """Index the rows that have text."""
        self._db.executemany(
            f"INSERT INTO {self._name} (rowid, scope, text) VALUES (?, ?, ?)", _to_fts_rows(rows)
        )

    def remove(self, rows: Iterable[IndexedText]) -> None:
        """Mark the rows as deleted. Their terms stay in the file until `drop_deleted_terms`."""
        self._db.executemany(
            f"INSERT INTO {self._name} ({self._name}, rowid, scope, text)"
            " VALUES ('delete', ?, ?, ?)",
            _to_fts_rows(rows),
        )

    def build_match_query(self, scopes: list[int], phrase: str) -> tuple[str, dict[str, object]]:
        """Return a subquery of (number, BM25 score) for the rows that have the phrase, and its
        parameters.

        Only rows of the users in `scopes` match.
        """
        # LIMIT -1 keeps the subquery from being flattened into one where bm25() is not allowed.
        subquery = (
            f"SELECT rowid AS number, -bm25({self._name}, 0, {tokenize.WEIGHT}) AS score"
            f" FROM {self._name} WHERE {self._name} MATCH :search_query LIMIT -1"
        )
        scope_terms = _quote_alternatives(map(_format_scope_term, scopes))
        query = f"scope: ({scope_terms}) AND text: ({_quote_alternatives([phrase])})"
        return subquery, {"search_query": query}

    def drop_deleted_terms(self) -> bool:
        """Merge the index to drop its deletion markers, which repeat the deleted terms.

        Return False if some may be left, or the index has too many levels: it must then be rebuilt.
        """
        self._run_command("optimize")
        # FTS5 drops markers only when it merges into its highest level, and `optimize` can stop
        # short of that in a small index. It also adds levels, until an older SQLite calls the index
        # corrupt. Row 10 lists the levels, lowest first, and an empty level is two zero bytes.
        found = self._db.execute(f"SELECT block FROM {self._name}_data WHERE id = 10")
        [(structure,)] = found.fetchall()
        return not structure.endswith(b"\0\0") and len(structure) <= _MAX_STRUCTURE_BYTES

    def clear(self) -> None:
        """Remove every row from the index."""
        self._run_command("delete-all")

    def _run_command(self, command: str) -> None:
        """Run one of FTS5's special commands, such as "optimize"."""
        self._db.execute(f"INSERT INTO {self._name} ({self._name}) VALUES (?)", (command,))


def _to_fts_rows(rows: Iterable[IndexedText]) -> Iterator[tuple[int, str, str]]:
    """Return the rowid, scope term and prepared text of each row that has text."""
    return (
        (row.number, _format_scope_term(row.scope), tokenize.prepare_text(row.text))
        for row in rows
        if row.text
    )


def _format_scope_term(scope: int) -> str:
    """Return a scope (a user's id) as an index term. A bare number could also occur in a text."""
    return f"0scope{scope}"


def _quote_alternatives(phrases: Iterable[str]) -> str:
    """Return an FTS5 query that matches any of the phrases, each quoted as literal text."""
    return " OR ".join('"{}"'.format(phrase.replace('"', '""')) for phrase in phrases)
