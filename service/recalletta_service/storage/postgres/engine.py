"""The PostgreSQL engine's transactions, locks, and vacuum after an erasure."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress

import psycopg

from recalletta.errors import RecallettaError
from recalletta_service.storage import schema
from recalletta_service.storage.database import Database
from recalletta_service.storage.model import User
from recalletta_service.storage.postgres import migrate
from recalletta_service.storage.postgres.connection import PostgresConnection
from recalletta_service.storage.postgres.pool import (
    Pool,
    summarize_error,
    translate_transient_errors,
)
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Unavailable

# Our statements find rows by key. Sequential scans are off, so that a plan made while a table was
# small does not outlive that. Plans are generic, since one made for a new user would expect no rows,
# and pick any index. The timeouts stop a hung process from holding its user's lock for ever.
_SETTINGS = """
    SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '5min'
"""
_READING = "REPEATABLE READ READ ONLY"
_WRITING = "READ COMMITTED"  # so that a writer sees the work of the one it waited for


class PostgresDatabase(Database):
    """A `Database` on PostgreSQL, which any number of service processes may share."""

    _ROW_LOCK = "FOR NO KEY UPDATE"

    def __init__(self, url: str) -> None:
        """Open a connection pool for `url`, and create or upgrade the tables if need be.

        Raise, closing the pool, if the URL is invalid, or the database cannot be reached, is not in
        UTF-8, or has a format that this version cannot read.
        """
        self._user_locks: dict[int, threading.Lock] = {}
        with ExitStack() as on_failure:
            self._pool = on_failure.enter_context(closing(Pool(url)))
            try:
                self._check_encoding_and_migrate()
            except psycopg.Error as error:
                raise RecallettaError(
                    f"Cannot use the PostgreSQL database: {summarize_error(error)}.",
                    fix="check that the server runs, and that the database exists and belongs to "
                    "the URL's user",
                ) from None
            on_failure.pop_all()

    def close(self) -> None:
        """Close the connection pool."""
        self._pool.close()

    def snapshot(self) -> AbstractContextManager[PostgresConnection]:
        """Open a read-only transaction at the isolation level REPEATABLE READ."""
        return self._open_transaction(_READING, "ACCESS SHARE")

    def transaction(self) -> AbstractContextManager[PostgresConnection]:
        """Open a write transaction at the isolation level READ COMMITTED."""
        return self._open_transaction(_WRITING, "ACCESS SHARE")

    @contextmanager
    def writing(self, user: User) -> Iterator[Records]:
        """Open a user's write transaction, after waiting for this process's other writers of that user.

        If they waited in the database instead, one user's writers could take every connection.
        """
        with (
            self._user_locks.setdefault(user.id, threading.Lock()),
            super().writing(user) as records,
        ):
            yield records

    @contextmanager
    def exclusive_transaction(self) -> Iterator[PostgresConnection]:
        """Yield a write transaction for a restore, which locks out all other readers and writers.

        Before the commit, set each table's id sequence to its highest id, and run ANALYZE on every
        table so that the query planner knows the new rows.
        """
        with self._open_transaction(_WRITING, "ACCESS EXCLUSIVE") as db:
            yield db
            for table in schema.list_tables():
                if table.numbered:
                    [column] = table.key
                    db.execute(
                        f"SELECT setval(pg_get_serial_sequence(?, ?), max({column}))"
                        f" FROM {table.name}",
                        (table.name, column),
                    )
                db.execute(f"ANALYZE {table.name}")

    def finish_erasing(self) -> None:
        """Vacuum if anything was erased since the last time. During an outage, do nothing."""
        with suppress(Unavailable):  # a later call vacuums, and requests report the outage
            self._vacuum()

    def _vacuum(self) -> None:
        """Vacuum all tables if an erasure is pending, and record that it has been dealt with.

        Autovacuum would wait until many rows are dead.
        """
        with self.snapshot() as db:
            [(erasures, vacuumed)] = db.execute("SELECT erasures, vacuumed FROM service").fetchall()
        if vacuumed >= erasures:
            return
        tables = [table.name for table in schema.list_tables()]
        tables += [index.name for index in schema.list_search_indexes()]
        with translate_transient_errors(), self._pool.connect() as raw:
            # Indexes hold no rows, and going through them would take as long as they are large.
            raw.execute(
                f"VACUUM (INDEX_CLEANUP OFF, TRUNCATE OFF, SKIP_LOCKED) {', '.join(tables)}"
            )
        with self.transaction() as db:
            db.execute("UPDATE service SET vacuumed = greatest(vacuumed, ?)", (erasures,))

    def _after_erasure(self) -> None:
        """Do nothing. A vacuum frees space without overwriting it, so it is not worth the wait."""

    @contextmanager
    def _open_transaction(self, isolation: str, lock_mode: str) -> Iterator[PostgresConnection]:
        """Yield a pooled transaction at this isolation level, which commits when the block ends.

        It applies our planner settings and timeouts, and locks the table `recalletta_format` in
        `lock_mode`. Raise `Unavailable` if another version has changed the database's format.
        """
        begin = (
            f"BEGIN ISOLATION LEVEL {isolation}; {_SETTINGS};"
            f" {migrate.LOCK.format(lock_mode)}; {migrate.VERSION}"
        )
        with self._pool.transaction(begin) as (raw, version):
            if version != schema.latest_format():
                raise Unavailable(
                    "Another version of recalletta has changed the database's format."
                )
            yield PostgresConnection(raw)

    def _check_encoding_and_migrate(self) -> None:
        """Raise unless the database is in UTF-8, then create or upgrade its tables."""
        with self._pool.connect() as raw, raw.transaction():
            name = f"The PostgreSQL database {raw.info.dbname}"
            if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
                raise RecallettaError(
                    f"{name} is encoded in {encoding}, which cannot hold all text.",
                    fix="createdb --encoding UTF8 --template template0 NAME",
                )
            raw.execute(f"SET TRANSACTION ISOLATION LEVEL {_WRITING}")
            migrate.migrate(PostgresConnection(raw), name)
