"""The adapter that runs the portable statements of `sql.py` on PostgreSQL."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.numeric import Int8BinaryDumper

from recalletta.text import to_storable
from recalletta_service.storage.postgres.index import GinIndex
from recalletta_service.storage.sql import Values

RawConnection = psycopg.Connection[tuple[Any, ...]]

_PLACEHOLDER = re.compile(r"'[^']*'|(\bNOT IN |\bIN )?(\?|(?<!:):[A-Za-z_]\w*)")
_FORMS = {None: "${}", "IN ": "= ANY(${})", "NOT IN ": "<> ALL(${})"}


class _NumericLoader(Loader):
    """Loads NUMERIC as an int or a float, so that a sum of integers is an integer, as in SQLite."""

    def load(self, data: Buffer) -> int | float:
        """Return a NUMERIC value as a float if it has a decimal point, and else as an int."""
        text = bytes(data).decode()
        return float(text) if "." in text else int(Decimal(text))


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(int, Int8BinaryDumper)  # or each size would prepare a statement of its own
ADAPTERS.register_loader("numeric", _NumericLoader)


class PostgresConnection:
    """One PostgreSQL transaction, as a `sql.Connection`."""

    def __init__(self, db: RawConnection) -> None:
        self._db = db

    def execute(self, statement: str, values: Values = ()) -> psycopg.RawCursor[tuple[Any, ...]]:
        """Translate a portable statement, run it, and return its cursor."""
        query, names = _translate_placeholders(statement)
        return psycopg.RawCursor(self._db).execute(query, _bind_values(values, names))

    def executemany(self, statement: str, rows: Iterable[Values]) -> None:
        """Translate a portable statement, and run it for each row of values in one round trip."""
        query, names = _translate_placeholders(statement)
        bound = [_bind_values(values, names) for values in rows]
        if len(bound) == 1:  # a pipeline costs more than it saves
            psycopg.RawCursor(self._db).execute(query, bound[0])
        elif bound:
            psycopg.RawCursor(self._db).executemany(query, bound)

    def index(self, name: str) -> GinIndex:
        """Return the full-text index of this name."""
        return GinIndex(self, name)


@lru_cache(512)
def _translate_placeholders(statement: str) -> tuple[str, list[str]]:
    """Return the statement with `$1`, `$2`... as placeholders, and the name that each one had."""
    names: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]
        names.append(found[2][1:])
        return _FORMS[found[1]].format(len(names))

    return _PLACEHOLDER.sub(numbered, statement), names


def _bind_values(values: Values, names: list[str]) -> list[object]:
    """Return a statement's values in the order of its placeholders, as PostgreSQL accepts them."""
    listed = [values[name] for name in names] if isinstance(values, Mapping) else values
    return [_adapt_value(value) for value in listed]


def _adapt_value(value: object) -> object:
    """Return a value as PostgreSQL accepts it: a bool as an int, and text with NUL replaced.

    Stored text has no NUL, but an id in a URL may.
    """
    if isinstance(value, str):
        return to_storable(value)
    if isinstance(value, list):
        return [_adapt_value(item) for item in value]
    return int(value) if isinstance(value, bool) else value
