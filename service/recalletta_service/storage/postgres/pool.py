"""Connections to a server that may be restarting, by a URL that may hold a password."""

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
from recalletta_service.storage.postgres.connection import ADAPTERS, Raw
from recalletta_service.storage.sql import Unavailable

SIZE = 16
_PATIENCE = 30.0  # seconds to wait for a connection that is in use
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
_PASSING = (
    psycopg.OperationalError,
    errors.IdleInTransactionSessionTimeout,
    errors.TransactionTimeout,
    errors.ReadOnlySqlTransaction,  # a primary that has become a standby
)

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it warns of each attempt to reconnect


class Pool:
    def __init__(self, url: str) -> None:
        self._settings: dict[str, Any] = _DEFAULTS | _parsed(url)
        self._settings |= {"client_encoding": "UTF8", "autocommit": True, "context": ADAPTERS}
        self._places = threading.Semaphore(SIZE)
        self._refused_at = 0.0
        self._pool: ConnectionPool[Raw] = ConnectionPool(
            kwargs=self._settings,
            min_size=0,
            max_size=SIZE,
            open=True,
            reconnect_timeout=0,  # each request tries afresh, so recovery waits for no back-off
            reconnect_failed=self._note_refusal,
        )

    def close(self) -> None:
        self._pool.close()

    def connect(self) -> Raw:
        """A connection outside the pool, which would hide why it cannot be made."""
        return psycopg.connect(**self._settings)

    @contextmanager
    def transaction(self, begin: str) -> Iterator[tuple[Raw, Any]]:
        """A connection on which the statements of `begin` have run, and the last one's value."""
        if not self._places.acquire(timeout=_PATIENCE):
            raise Unavailable("All connections to the database are busy.")
        try:
            with unavailable_on_failure():
                db, value = self._begin(begin)
                try:
                    yield db, value
                    db.commit()
                except errors.ReadOnlySqlTransaction:
                    db.close()  # the next connection may reach the new primary
                    raise
                finally:
                    self._give_back(db)
        finally:
            self._places.release()

    def _begin(self, begin: str) -> tuple[Raw, Any]:
        """Pass over the connections that broke while they lay in the pool."""
        asked_at = time.monotonic()
        while self._refused_at < asked_at and time.monotonic() < asked_at + _PATIENCE:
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
                self._give_back(db)
                if not broken:
                    raise
        raise Unavailable("The database does not take connections.")

    def _give_back(self, db: Raw) -> None:
        with suppress(psycopg.Error):
            db.rollback()
        self._pool.putconn(db)

    def _note_refusal(self, _: object) -> None:
        self._refused_at = time.monotonic()


@contextmanager
def unavailable_on_failure() -> Iterator[None]:
    """Turn the failures that a later attempt may not meet into `Unavailable`."""
    try:
        yield
    except _PASSING as error:
        if (error.sqlstate or "").startswith("54"):  # past a limit, and it would be so again
            raise
        raise Unavailable(f"The database is unavailable: {reason(error)}.") from None


def reason(error: psycopg.Error) -> str:
    """Only the first line: the rest can quote a row."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")


def _parsed(url: str) -> dict[str, Any]:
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
