"""A search index as a table of tsvectors under GIN, ranked by BM25 within the scopes searched."""

from collections import Counter
from collections.abc import Iterable

from recalletta_service import words
from recalletta_service.storage.postgres import terms
from recalletta_service.storage.sql import Connection, Indexed

# For a lexeme that occurs n times, ts_rank gives (1 + 1/4 + ... + 1/n²) / 16.4493, and this undoes
# it. It averages over the query's lexemes, one for each scope. A phrase counts once in each piece.
_OCCURRENCES = """
    CASE WHEN single = 0 THEN 1 ELSE round(1 / greatest(
        1.644934 - 16.44934 * ts_rank(terms, query) * :search_scope_count, 0.004
    ) - 0.5) END
"""
# OFFSET 0 keeps to one scan of the GIN index for each phrase, whatever the planner expects.
_MATCHING = f"""
    SELECT number, sum(
        ln(1 + (texts - holders + 0.5) / (holders + 0.5))
        * weight * 2.2 / (weight + 0.3 + 0.9 * length / usual_length)
    ) AS score
    FROM (
        SELECT number, max(length) AS length, {words.WEIGHT} * sum(occurrences) AS weight,
            count(*) OVER (PARTITION BY phrase) AS holders
        FROM unnest(CAST(:search_queries AS tsquery[]), CAST(:search_singles AS BIGINT[]))
            WITH ORDINALITY AS asked (query, single, phrase),
            LATERAL (
                SELECT number, length, {_OCCURRENCES} AS occurrences
                FROM {{name}} WHERE terms @@ query OFFSET 0
            ) AS pieces
        GROUP BY phrase, number
    ) AS found, (
        SELECT CAST(sum(texts) AS FLOAT) AS texts,
            CAST(sum(length) / greatest(sum(texts), 1) AS FLOAT) AS usual_length
        FROM {{name}}_totals WHERE scope IN :search_scopes
    ) AS totals
    GROUP BY number
"""


class GinIndex:
    def __init__(self, db: Connection, name: str) -> None:
        self._db = db
        self._name = name

    def create(self) -> None:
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

    def add(self, rows: Iterable[Indexed]) -> None:
        if not (rows := [row for row in rows if row.text]):
            return
        hashed = terms.hashed([words.indexed(row.text) for row in rows])
        self._db.executemany(
            f"INSERT INTO {self._name} (number, piece, length, terms) VALUES (?, ?, ?, ?)",
            (
                (row.number, piece, len(found), vector)
                for row, found in zip(rows, hashed, strict=True)
                for piece, vector in enumerate(terms.vectors(row.scope, found))
            ),
        )
        self._count(1, ((row.scope, len(found)) for row, found in zip(rows, hashed, strict=True)))

    def remove(self, rows: Iterable[Indexed]) -> None:
        if scopes := {row.number: row.scope for row in rows}:
            statement = f"DELETE FROM {self._name} WHERE number IN ? RETURNING number, length"
            lengths = dict(self._db.execute(statement, (list(scopes),)).fetchall())
            self._count(-1, ((scopes[number], length) for number, length in lengths.items()))

    def clear(self) -> None:
        self._db.execute(f"TRUNCATE {self._name}, {self._name}_totals")

    def matching(self, scopes: list[int], phrases: list[str]) -> tuple[str, dict[str, object]]:
        asked = [phrase for phrase in terms.hashed(phrases) if phrase]
        scopes = sorted(set(scopes))
        return _MATCHING.format(name=self._name), {
            "search_queries": [terms.query(scopes, phrase) for phrase in asked],
            "search_singles": [len(phrase) == 1 for phrase in asked],
            "search_scopes": scopes,
            "search_scope_count": len(scopes),
        }

    def _count(self, sign: int, texts: Iterable[tuple[int, int]]) -> None:
        """Add each (scope, length) to the totals that BM25 needs, or take it away."""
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
