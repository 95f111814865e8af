"""All of the service's SQL.

The rest of the service calls `Database` and `Records`. Statements run on both engines: see `sql.py`.
"""

import re
from pathlib import Path

from recalletta import paths
from recalletta.errors import UsageError
from recalletta_service.storage.database import Database
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection, Indexed, Unavailable
from recalletta_service.storage.sqlite.engine import SqliteDatabase

__all__ = ["Connection", "Database", "Indexed", "Records", "Unavailable", "open_database"]

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_SQLITE = "sqlite:///"
_FORMS = "pass --database sqlite:///relative.db, sqlite:////absolute.db or a plain path"


def open_database(url: str | None) -> Database:
    """Open, create or upgrade the database that `url` names, or else the default one."""
    if not url:
        return SqliteDatabase(Path(paths.in_data("service"), "service.db"))
    path = url.removeprefix(_SQLITE)
    scheme = _SCHEME.match(path)
    if scheme and scheme[1] != "sqlite":  # the rest of the URL may hold a password
        raise UsageError(f"The service stores in SQLite only, not in {scheme[1]}.", fix=_FORMS)
    if path in ("", ":memory:") or path.startswith("sqlite:"):
        raise UsageError("The database URL does not name a file.", fix=_FORMS)
    return SqliteDatabase(Path(path).expanduser().resolve())
