"""A PostgreSQL database: transactions, locks, and finishing an erasure."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress

import psycopg

from recalletta.errors import RecallettaError
from recalletta_service.model import User
from recalletta_service.storage import schema
from recalletta_service.storage.database import Database
from recalletta_service.storage.postgres import migrate
from recalletta_service.storage.postgres.connection import PostgresConnection
from recalletta_service.storage.postgres.pool import Pool, reason, unavailable_on_failure
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Unavailable

# Statements find rows by their keys, and a plan made while a table was small must not outlive that.
# A plan for one user would take a newcomer to have no rows, and so any index to be as good as the key.
# The timeouts keep a process that hangs from holding its user's lock for ever.
_SETTINGS = """
    SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '5min'
"""
_READING = "REPEATABLE READ READ ONLY"
_WRITING = "READ COMMITTED"  # so that a writer sees the work of the one it waited for


class PostgresDatabase(Database):
    _ROW_LOCK = "FOR NO KEY UPDATE"

    def __init__(self, url: str) -> None:
        self._turns: dict[int, threading.Lock] = {}
        with ExitStack() as on_failure:
            self._pool = on_failure.enter_context(closing(Pool(url)))
            try:
                self._prepare()
            except psycopg.Error as error:
                raise RecallettaError(
                    f"Cannot use the PostgreSQL database: {reason(error)}.",
                    fix="check that the server runs, and that the database exists and belongs to "
                    "the URL's user",
                ) from None
            on_failure.pop_all()

    def close(self) -> None:
        self._pool.close()

    def snapshot(self) -> AbstractContextManager[PostgresConnection]:
        return self._begun(_READING, "ACCESS SHARE")

    def transaction(self) -> AbstractContextManager[PostgresConnection]:
        return self._begun(_WRITING, "ACCESS SHARE")

    @contextmanager
    def writing(self, user: User) -> Iterator[Records]:
        """Queue here first, or one user's waiting writers could take every connection."""
        with self._turns.setdefault(user.id, threading.Lock()), super().writing(user) as records:
            yield records

    @contextmanager
    def replacing(self) -> Iterator[PostgresConnection]:
        with self._begun(_WRITING, "ACCESS EXCLUSIVE") as db:
            yield db
            for table in schema.tables():
                if table.numbered:
                    [column] = table.key
                    db.execute(
                        f"SELECT setval(pg_get_serial_sequence(?, ?), max({column}))"
                        f" FROM {table.name}",
                        (table.name, column),
                    )
                db.execute(f"ANALYZE {table.name}")

    def finish_erasing(self) -> None:
        with suppress(Unavailable):  # it stays owed, and requests report the outage
            self._vacuum()

    def _vacuum(self) -> None:
        """Free the erased rows' space now, as autovacuum waits until much of a table is dead."""
        with self.snapshot() as db:
            [(erasures, vacuumed)] = db.execute("SELECT erasures, vacuumed FROM service").fetchall()
        if vacuumed >= erasures:
            return
        tables = [table.name for table in schema.tables()]
        tables += [index.name for index in schema.search_indexes()]
        with unavailable_on_failure(), self._pool.connect() as raw:
            # Indexes hold no rows, and going through them would take as long as they are large.
            raw.execute(
                f"VACUUM (INDEX_CLEANUP OFF, TRUNCATE OFF, SKIP_LOCKED) {', '.join(tables)}"
            )
        with self.transaction() as db:
            db.execute("UPDATE service SET vacuumed = greatest(vacuumed, ?)", (erasures,))

    def _after_erasure(self) -> None:
        """Nothing is worth the wait: a vacuum frees space, and does not overwrite it."""

    @contextmanager
    def _begun(self, isolation: str, lock: str) -> Iterator[PostgresConnection]:
        begin = (
            f"BEGIN ISOLATION LEVEL {isolation}; {_SETTINGS};"
            f" {migrate.LOCK.format(lock)}; {migrate.VERSION}"
        )
        with self._pool.transaction(begin) as (raw, version):
            if version != len(schema.migrations()):
                raise Unavailable(
                    "Another version of recalletta has changed the database's format."
                )
            yield PostgresConnection(raw)

    def _prepare(self) -> None:
        with self._pool.connect() as raw, raw.transaction():
            name = f"The PostgreSQL database {raw.info.dbname}"
            if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
                raise RecallettaError(
                    f"{name} is encoded in {encoding}, which cannot hold all text.",
                    fix="createdb --encoding UTF8 --template template0 NAME",
                )
            raw.execute(f"SET TRANSACTION ISOLATION LEVEL {_WRITING}")
            migrate.migrate(PostgresConnection(raw), name)
