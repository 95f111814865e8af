"""What a statement may count on, whichever engine runs it.

Placeholders are all `?` or all `:name`. `x IN ?` and `x NOT IN ?` take a list. Rows are tuples, and
a bool is stored as 0 or 1. Keep to what both engines know: `INSERT ... ON CONFLICT`, `RETURNING`,
window functions, `flag = 0` rather than `NOT flag`, a name for each subquery in `FROM`, and
`CAST(? AS TEXT)` where nothing else tells a placeholder's type.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from recalletta.errors import RecallettaError
from recalletta.store.database import placeholders

_PAGE = 500

Values = Sequence[object] | Mapping[str, object]


class Unavailable(RecallettaError):
    """The database cannot be reached just now. The same request may be made again."""


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Indexed(NamedTuple):
    """A row as a search index sees it."""

    number: int
    scope: int
    text: str


class Index(Protocol):
    """Full-text search over one table. A migration declares it:

        CREATE SEARCH INDEX message_index ON messages (user_id, text);

    The table has `number INTEGER PRIMARY KEY`. The first column is the scope that a search keeps
    to, and the second is TEXT, or BYTEA from `pack`. Whoever changes a row tells the index, which
    is rebuilt from all of the table's rows after a restore.
    """

    def create(self) -> None: ...

    def clear(self) -> None: ...

    def add(self, rows: Iterable[Indexed]) -> None: ...

    def remove(self, rows: Iterable[Indexed]) -> None:
        """Each row must be exactly as it was added."""

    def matching(self, scopes: list[int], phrase: str) -> tuple[str, dict[str, object]]:
        """A subquery of (number, score) for one of `words.phrases`, and its named values.

        Scores are above zero and in proportion to BM25, so only those of one call can be compared.
        """


class Connection(Protocol):
    """One transaction."""

    def execute(self, statement: str, values: Values = (), /) -> Rows: ...

    def executemany(self, statement: str, rows: Iterable[Values], /) -> None:
        """Costs one round trip, however many rows there are."""

    def index(self, name: str, /) -> Index: ...


def replacing(key: str, columns: str) -> str:
    """The end of an INSERT that overwrites `columns` (separated by spaces) where `key` is taken."""
    updates = ", ".join(f"{column} = excluded.{column}" for column in columns.split())
    return f" ON CONFLICT ({key}) DO UPDATE SET {updates}"


def paged(db: Connection, table: str, columns: list[str], key: list[str]) -> Iterator[list[Any]]:
    """All of a table, a few rows at a time if it has a key. The key must be among the columns."""
    select, order = f"SELECT {', '.join(columns)} FROM {table}", ", ".join(key)
    if not key:
        yield db.execute(select).fetchall()
        return
    page = f"ORDER BY {order} LIMIT {_PAGE}"
    later = f"{select} WHERE ({order}) > ({placeholders(key)}) {page}"
    rows = db.execute(f"{select} {page}").fetchall()
    while rows:
        yield rows
        rows = db.execute(later, [rows[-1][columns.index(name)] for name in key]).fetchall()
