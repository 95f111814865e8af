"""All of the service's SQL.

The rest of the service calls `Database` and `Records`. Statements run on both engines: see
`sql.py`.
"""

import os
import re
from pathlib import Path

from recalletta import paths
from recalletta.errors import RecallettaError, UsageError
from recalletta_service.storage.database import Database
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection, IndexedText, Unavailable
from recalletta_service.storage.sqlite.engine import SqliteDatabase

__all__ = ["Connection", "Database", "IndexedText", "Records", "Unavailable", "open_database"]

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.:-]*)://")
_KEY_VALUE_URL = re.compile(r"(^|\s)(host|dbname|user|password) ?=")  # PostgreSQL's key=value form
_SQLITE = "sqlite:///"
_URL_ADVICE = (
    "name it as postgresql://USER@HOST/DATABASE, sqlite:///relative.db, "
    "sqlite:////absolute.db or a path"
)


def open_database(url: str | None, *, must_exist: bool = False) -> Database:
    """Open the SQLite or PostgreSQL database that `url` names, creating or upgrading its tables.

    No `url` means `service/service.db` in the data folder. With `must_exist`, a missing SQLite file
    is an error instead of being created. Raise `UsageError` for an unsupported URL.
    """
    if not url:
        return _open_sqlite(Path(paths.prepare_data_path("service"), "service.db"), must_exist)
    if url.strip().startswith(("postgresql:", "postgres:")):
        return _open_postgres(url.strip())
    path = url.removeprefix(_SQLITE)
    # No error quotes the URL, which may hold a password.
    if (scheme := _SCHEME.search(path)) and scheme[1] != "sqlite":
        raise UsageError(
            f"The service stores in SQLite or PostgreSQL, not in {scheme[1]}.", fix=_URL_ADVICE
        )
    if path in ("", ":memory:") or path.startswith("sqlite:") or _KEY_VALUE_URL.search(path):
        raise UsageError("The database URL does not name a file.", fix=_URL_ADVICE)
    return _open_sqlite(Path(path).expanduser().resolve(), must_exist)


def _open_sqlite(path: Path, must_exist: bool) -> Database:
    """Open the SQLite database at `path`. If it is missing, create it, or raise if it `must_exist`."""
    if must_exist and not os.path.exists(path):
        raise RecallettaError(
            f"There is no database at {path}. Nothing was changed.",
            fix="give --database what the service runs with",
        )
    return SqliteDatabase(path)


def _open_postgres(url: str) -> Database:
    """Open a PostgreSQL database, or raise with advice if the driver is not installed."""
    try:
        from recalletta_service.storage.postgres.engine import PostgresDatabase
    except ImportError as error:
        raise RecallettaError(
            "PostgreSQL needs a driver that is not installed.",
            fix="install recalletta again from its source folder, as '.[postgres]'",
        ) from error
    return PostgresDatabase(url)
