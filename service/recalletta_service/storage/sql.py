"""The portable SQL dialect, and the interfaces that each engine implements for it.

Placeholders are all `?` or all `:name`. `x IN ?` and `x NOT IN ?` take a list. Rows are tuples, and
a bool is stored as 0 or 1. Keep to what both engines know: `INSERT ... ON CONFLICT`, `RETURNING`,
window functions, `flag = 0` rather than `NOT flag`, a name for each subquery in `FROM`, and `CAST(?
AS TEXT)` where nothing else tells a placeholder's type.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from recalletta.errors import RecallettaError
from recalletta.store.database import placeholders

_PAGE_SIZE = 500

Values = Sequence[object] | Mapping[str, object]


class Unavailable(RecallettaError):
    """The database cannot be reached just now. The same request may be made again."""


class Rows(Protocol):
    """The result of a statement: the part of a DB-API cursor that both engines have."""

    @property
    def rowcount(self) -> int:
        """Return how many rows the statement changed."""

    def fetchone(self) -> Any:
        """Return the next row, or None after the last."""

    def fetchall(self) -> list[Any]:
        """Return all remaining rows."""

    def __iter__(self) -> Iterator[Any]:
        """Iterate over the remaining rows."""


class IndexedText(NamedTuple):
    """A row as a search index sees it: its number, its scope (the user) and its text."""

    number: int
    scope: int
    text: str


class Index(Protocol):
    """Full-text search over one table. A migration declares it:

        CREATE SEARCH INDEX message_index ON messages (user_id, text);

    The table has `number INTEGER PRIMARY KEY`. The first column is the scope that a search keeps
    to, and the second is TEXT, or BYTEA from `compress_text`. Whoever changes a row tells the
    index, which is rebuilt from all of the table's rows after a restore.
    """

    def create(self) -> None:
        """Create the index's tables, empty."""

    def clear(self) -> None:
        """Remove every row from the index."""

    def add(self, rows: Iterable[IndexedText]) -> None:
        """Add rows to the index."""

    def remove(self, rows: Iterable[IndexedText]) -> None:
        """Remove rows from the index. Each must be exactly as it was added."""

    def build_match_query(self, scopes: list[int], phrase: str) -> tuple[str, dict[str, object]]:
        """Return a subquery of (number, score) for the rows that have a phrase, and its parameters.

        Only rows of the users in `scopes` match. The phrase comes from `tokenize.split_query`.
        Scores are above zero and in proportion to BM25, so only those of one call can be compared.
        """


class Connection(Protocol):
    """One transaction on either engine, which runs portable statements."""

    def execute(self, statement: str, values: Values = (), /) -> Rows:
        """Run one statement, and return its rows."""

    def executemany(self, statement: str, rows: Iterable[Values], /) -> None:
        """Run one statement for each row of values, in one round trip."""

    def index(self, name: str, /) -> Index:
        """Return the full-text index of this name."""


def on_conflict_update(key: str, columns: str) -> str:
    """Return the clause that makes an INSERT overwrite `columns` (space-separated) if `key` exists."""
    updates = ", ".join(f"{column} = excluded.{column}" for column in columns.split())
    return f" ON CONFLICT ({key}) DO UPDATE SET {updates}"


def iter_pages(
    db: Connection, table: str, columns: list[str], key: list[str]
) -> Iterator[list[Any]]:
    """Yield all of a table's rows in pages ordered by `key`, or in one page if it has no key.

    The key's columns must be among `columns`.
    """
    select = f"SELECT {', '.join(columns)} FROM {table}"
    order = ", ".join(key)
    if not key:
        yield db.execute(select).fetchall()
        return
    page = f"ORDER BY {order} LIMIT {_PAGE_SIZE}"
    later = f"{select} WHERE ({order}) > ({placeholders(key)}) {page}"
    rows = db.execute(f"{select} {page}").fetchall()
    while rows:
        yield rows
        rows = db.execute(later, [rows[-1][columns.index(name)] for name in key]).fetchall()
