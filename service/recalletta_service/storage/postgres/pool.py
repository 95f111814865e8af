"""The connection pool. It outlasts a restart of the server, and no error quotes the password."""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from recalletta.errors import UsageError
from recalletta_service.storage.postgres.connection import ADAPTERS, RawConnection
from recalletta_service.storage.sql import Unavailable

SIZE = 16
_TIMEOUT_SECONDS = 30.0  # seconds to wait for a connection that is in use
_DEFAULTS = {
    "fallback_application_name": "recalletta",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# A stray `@` or `/` in a password would turn part of it into a host or port, which errors quote.
_UNAMBIGUOUS = re.compile(r"postgres(ql)?://([^@/?]*@)?[^@]*")
_TRANSIENT_ERRORS = (
    psycopg.OperationalError,
    errors.IdleInTransactionSessionTimeout,
    errors.TransactionTimeout,
    errors.ReadOnlySqlTransaction,  # a primary that has become a standby
)

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it warns of each attempt to reconnect


class Pool:
    """Up to `SIZE` connections, opened on demand."""

    def __init__(self, url: str) -> None:
        """Parse the URL and open an empty pool, without connecting. Raise `UsageError` if it is
        invalid.
        """
        self._settings: dict[str, Any] = _DEFAULTS | _parse_url(url)
        self._settings |= {"client_encoding": "UTF8", "autocommit": True, "context": ADAPTERS}
        self._slots = threading.Semaphore(SIZE)
        self._refused_at = 0.0
        self._pool: ConnectionPool[RawConnection] = ConnectionPool(
            kwargs=self._settings,
            min_size=0,
            max_size=SIZE,
            open=True,
            reconnect_timeout=0,  # each request tries afresh, so recovery waits for no back-off
            reconnect_failed=self._record_connect_failure,
        )

    def close(self) -> None:
        """Close all of the pool's connections."""
        self._pool.close()

    def connect(self) -> RawConnection:
        """Open a connection outside the pool.

        Unlike the pool, this raises the real reason for a failure.
        """
        return psycopg.connect(**self._settings)

    @contextmanager
    def transaction(self, begin: str) -> Iterator[tuple[RawConnection, Any]]:
        """Yield a pooled connection that has run the SQL in `begin`, and its last statement's
        value.

        Commit when the block ends, or roll back on an error. Raise `Unavailable` if no connection
        is free within 30 seconds, or for any failure that a retry may overcome.
        """
        if not self._slots.acquire(timeout=_TIMEOUT_SECONDS):
            raise Unavailable("All connections to the database are busy.")
        try:
            with translate_transient_errors():
                db, value = self._begin(begin)
                try:
                    yield db, value
                    db.commit()
                except errors.ReadOnlySqlTransaction:
                    db.close()  # the next connection may reach the new primary
                    raise
                finally:
                    self._release(db)
        finally:
            self._slots.release()

    def _begin(self, begin: str) -> tuple[RawConnection, Any]:
        """Run the SQL in `begin` on a pooled connection. Return it and the last statement's value.

        Connections that broke while they were idle are skipped. Raise `Unavailable` if connecting
        fails, or takes over 30 seconds.
        """
        started_at = time.monotonic()
        while self._refused_at < started_at and time.monotonic() < started_at + _TIMEOUT_SECONDS:
            try:
                db = self._pool.getconn(0.25)
            except PoolTimeout:
                continue
            try:
                results = db.execute(begin, prepare=False)
                while results.nextset():
                    pass
                return db, results.fetchall()[0][0]
            except psycopg.Error:
                broken = db.broken
                self._release(db)
                if not broken:
                    raise
        raise Unavailable("The database does not take connections.")

    def _release(self, db: RawConnection) -> None:
        """Roll back whatever is uncommitted, and return the connection to the pool."""
        with suppress(psycopg.Error):
            db.rollback()
        self._pool.putconn(db)

    def _record_connect_failure(self, _: object) -> None:
        """Record that connecting has just failed, so that the requests that wait give up at once."""
        self._refused_at = time.monotonic()


@contextmanager
def translate_transient_errors() -> Iterator[None]:
    """Turn a failure in the block into `Unavailable`, if a later attempt may succeed."""
    try:
        yield
    except _TRANSIENT_ERRORS as error:
        if (error.sqlstate or "").startswith("54"):  # over a limit, which a retry would be too
            raise
        raise Unavailable(f"The database is unavailable: {summarize_error(error)}.") from None


def summarize_error(error: psycopg.Error) -> str:
    """Return only the first line of a PostgreSQL error, since the rest can quote a row."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")


def _parse_url(url: str) -> dict[str, Any]:
    """Return the connection settings in a URL. If it is invalid, raise without quoting it."""
    with suppress(psycopg.Error, UnicodeError):  # their messages quote the URL
        if _UNAMBIGUOUS.fullmatch(url):
            settings = conninfo_to_dict(url)
            if re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
                return settings
    raise UsageError(
        "The PostgreSQL URL is not valid.",
        fix="write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / ? % or space in the "
        "password percent-encoded",
    )
