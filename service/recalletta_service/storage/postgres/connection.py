"""Portable statements, run by PostgreSQL."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.numeric import Int8BinaryDumper

from recalletta.text import storable
from recalletta_service.storage.postgres.index import GinIndex
from recalletta_service.storage.sql import Values

Raw = psycopg.Connection[tuple[Any, ...]]

_PLACEHOLDER = re.compile(r"'[^']*'|(\bNOT IN |\bIN )?(\?|(?<!:):[A-Za-z_]\w*)")
_FORMS = {None: "${}", "IN ": "= ANY(${})", "NOT IN ": "<> ALL(${})"}


class _PlainNumber(Loader):
    """A sum of integers is an integer, as in SQLite."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data).decode()
        return float(text) if "." in text else int(Decimal(text))


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(int, Int8BinaryDumper)  # or each size would prepare a statement of its own
ADAPTERS.register_loader("numeric", _PlainNumber)


class PostgresConnection:
    def __init__(self, db: Raw) -> None:
        self._db = db

    def execute(self, statement: str, values: Values = ()) -> psycopg.RawCursor[tuple[Any, ...]]:
        query, names = _translated(statement)
        return psycopg.RawCursor(self._db).execute(query, _bound(values, names))

    def executemany(self, statement: str, rows: Iterable[Values]) -> None:
        query, names = _translated(statement)
        bound = [_bound(values, names) for values in rows]
        if len(bound) == 1:  # a pipeline costs more than it saves
            psycopg.RawCursor(self._db).execute(query, bound[0])
        elif bound:
            psycopg.RawCursor(self._db).executemany(query, bound)

    def index(self, name: str) -> GinIndex:
        return GinIndex(self, name)


@lru_cache(512)
def _translated(statement: str) -> tuple[str, list[str]]:
    """The statement with `$1`, `$2`..., and the name that each stands for."""
    names: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]
        names.append(found[2][1:])
        return _FORMS[found[1]].format(len(names))

    return _PLACEHOLDER.sub(numbered, statement), names


def _bound(values: Values, names: list[str]) -> list[object]:
    listed = [values[name] for name in names] if isinstance(values, Mapping) else values
    return [_plain(value) for value in listed]


def _plain(value: object) -> object:
    """Stored text has no NUL, but an id in a URL may, and PostgreSQL would refuse it."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, bool) else value
