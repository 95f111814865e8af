"""The full-text index on PostgreSQL: a table of tsvectors under a GIN index."""

from collections import Counter
from collections.abc import Iterable

from recalletta_service.storage import tokenize
from recalletta_service.storage.postgres import lexemes
from recalletta_service.storage.sql import Connection, IndexedText

# For a lexeme that occurs n times, ts_rank gives (1 + 1/4 + ... + 1/n²) / 16.4493, and this undoes
# it. It averages over the query's lexemes, one for each scope.
_OCCURRENCES = """
    round(1 / greatest(
        1.644934 - 16.44934 * ts_rank(terms, :search_query) * :search_scope_count, 0.004
    ) - 0.5)
"""
# OFFSET 0 keeps the planner to the GIN index, though the primary key has the order to group by.
_MATCHING = f"""
    SELECT number, CAST(weight AS FLOAT) / (weight + 0.3 + 0.9 * length / (
        SELECT CAST(sum(length) AS FLOAT) / sum(texts) FROM {{name}}_totals WHERE scope IN :search_scopes
    )) AS score
    FROM (
        SELECT number, CAST(max(length) AS FLOAT) AS length, {tokenize.WEIGHT} * sum(occurrences) AS weight
        FROM (
            SELECT number, length, {{occurrences}} AS occurrences
            FROM {{name}} WHERE terms @@ :search_query OFFSET 0
        ) AS pieces
        GROUP BY number
    ) AS texts
"""


class GinIndex:
    """A `sql.Index` on PostgreSQL. A second table holds the totals that BM25 needs."""

    def __init__(self, db: Connection, table: str) -> None:
        self._db = db
        self._name = table

    def create(self) -> None:
        """Create the table of tsvectors, its GIN index and the table of totals."""
        name = self._name
        for statement in (
            f"CREATE TABLE {name} (number BIGINT NOT NULL, piece INTEGER NOT NULL,"
            " length INTEGER NOT NULL, terms tsvector NOT NULL, PRIMARY KEY (number, piece))",
            f"ALTER TABLE {name} ALTER terms SET STATISTICS 0, ALTER terms SET STORAGE MAIN",
            # Every search reads the whole pending list, whoever's entries it holds.
            f"CREATE INDEX ON {name} USING gin (terms) WITH (gin_pending_list_limit = 1024)",
            f"CREATE TABLE {name}_totals"
            " (scope BIGINT PRIMARY KEY, texts BIGINT NOT NULL, length BIGINT NOT NULL)",
        ):
            self._db.execute(statement)

    def add(self, rows: Iterable[IndexedText]) -> None:
        """Index the rows that have text, and add them to their users' totals for BM25."""
        if not (rows := [row for row in rows if row.text]):
            return
        hashed = lexemes.hash_terms([tokenize.prepare_text(row.text) for row in rows])
        self._db.executemany(
            f"INSERT INTO {self._name} (number, piece, length, terms) VALUES (?, ?, ?, ?)",
            (
                (row.number, piece, len(found), vector)
                for row, found in zip(rows, hashed, strict=True)
                for piece, vector in enumerate(lexemes.build_tsvectors(row.scope, found))
            ),
        )
        self._update_totals(
            1, ((row.scope, len(found)) for row, found in zip(rows, hashed, strict=True))
        )

    def remove(self, rows: Iterable[IndexedText]) -> None:
        """Remove the rows from the index, and from their users' totals for BM25."""
        if scopes := {row.number: row.scope for row in rows}:
            statement = f"DELETE FROM {self._name} WHERE number IN ? RETURNING number, length"
            lengths = dict(self._db.execute(statement, (list(scopes),)).fetchall())
            self._update_totals(
                -1, ((scopes[number], length) for number, length in lengths.items())
            )

    def clear(self) -> None:
        """Empty the index and its totals."""
        self._db.execute(f"TRUNCATE {self._name}, {self._name}_totals")

    def build_match_query(self, scopes: list[int], phrase: str) -> tuple[str, dict[str, object]]:
        """Return a subquery of (number, BM25 score) for the rows that have the phrase, and its
        parameters.

        Only rows of the users in `scopes` match.
        """
        [terms] = lexemes.hash_terms([phrase])
        scopes = sorted(set(scopes))
        occurrences = _OCCURRENCES if len(terms) == 1 else "1"  # a longer phrase counts once
        return _MATCHING.format(name=self._name, occurrences=occurrences), {
            "search_query": lexemes.build_tsquery(scopes, terms) if terms else None,
            "search_scopes": scopes,
            "search_scope_count": len(scopes),
        }

    def _update_totals(self, sign: int, texts: Iterable[tuple[int, int]]) -> None:
        """Add each text's (scope, length) to the totals for BM25, or subtract it if `sign` is -1."""
        counts, lengths = Counter[int](), Counter[int]()
        for scope, length in texts:
            counts[scope] += sign
            lengths[scope] += sign * length
        self._db.executemany(
            f"INSERT INTO {self._name}_totals AS old (scope, texts, length) VALUES (?, ?, ?)"
            " ON CONFLICT (scope) DO UPDATE"
            " SET texts = old.texts + excluded.texts, length = old.length + excluded.length",
            [(scope, counts[scope], lengths[scope]) for scope in sorted(counts)],
        )
