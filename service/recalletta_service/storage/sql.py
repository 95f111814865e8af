"""What a statement may count on, whichever engine runs it.

Placeholders are all `?` or all `:name`. `x IN ?` and `x NOT IN ?` take a list. Rows are tuples, and
a bool is stored as 0 or 1. Keep to what both engines know: `INSERT ... ON CONFLICT`, `RETURNING`,
window functions, `flag = 0` rather than `NOT flag`, a name for each subquery in `FROM`, and
`CAST(? AS TEXT)` where nothing else tells a placeholder's type.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from recalletta.errors import RecallettaError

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

    def add(self, rows: Iterable[Indexed]) -> None: ...

    def remove(self, rows: Iterable[Indexed]) -> None:
        """Each row must be exactly as it was added."""

    def matching(self, scopes: list[int], phrases: list[str]) -> tuple[str, dict[str, object]]:
        """A subquery of (number, score) for any of `words.phrases`, and its named values.

        Neither list may be empty. Scores are BM25: above zero, and higher for a better match.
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
