"""A log of queries and their results, which shows later whether work based on them still holds."""

import sqlite3
from typing import Any

from recalletta.store.database import Store

QueryLog = list[tuple[str, tuple[object, ...], list[Any]]]  # each query's SQL, values and rows


class LoggingStore(Store):
    """A connection that can log every query, and then refuses to write."""

    _log: QueryLog | None = None

    def start_log(self) -> None:
        """Log all queries from now on, each with its result."""
        self.db.execute("PRAGMA query_only = ON")
        self._log = []

    def take_log(self) -> QueryLog:
        """Return what was logged since the last call."""
        log, self._log = self._log or [], []
        return log

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        """Execute a query and log it. Its cursor gives the rows that were logged."""
        if self._log is None:
            return super().run(sql, *values)
        cursor = self.db.cursor(_ReplayCursor)
        cursor.rows = iter(self.rows(sql, *values))
        return cursor

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Return all rows of a query, and log them."""
        rows = super().rows(sql, *values)
        if self._log is not None:
            self._log.append((sql, values, rows[:]))
        return rows

    def column(self, sql: str, *values: object) -> list[Any]:
        """Return the first column of every row of a query, and log the rows."""
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of a query's first row, or None, and log the rows."""
        return next(iter(self.column(sql, *values)), None)


class _ReplayCursor(sqlite3.Cursor):
    """A cursor over rows that were already fetched."""

    rows: Any

    def __next__(self) -> Any:
        return next(self.rows)

    def fetchone(self) -> Any:
        """Return the next row, or None."""
        return next(self.rows, None)

    def fetchall(self) -> list[Any]:
        """Return the remaining rows."""
        return list(self.rows)


def is_current(store: Store, log: QueryLog) -> bool:
    """Return whether every query in a log still has the same result."""
    return all(store.rows(sql, *values) == rows for sql, values, rows in log)
