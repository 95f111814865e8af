"""Reading a database from a process that cannot write to its folder, as in an agent's sandbox.

Processes outside the sandbox may be writing to it meanwhile.
"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from recalletta.store import sqlite

_TICK_SECONDS = 0.02  # longer than a tick of the clock that gives files their times


def connect(path: Path, busy_seconds: float = sqlite.BUSY_SECONDS) -> sqlite3.Connection:
    """Return a connection that shows the latest commit, and refuses writes.

    SQLite shares a database through its `-wal` and `-shm` files, which exist only while some
    process has it open. We cannot make them, so without them we read a copy in memory.
    """
    deadline = time.monotonic() + busy_seconds
    while True:
        try:
            return _share(path)
        except sqlite3.OperationalError as error:
            if copy := _copy_if_unchanged(path):
                return copy
            if time.monotonic() > deadline:
                raise error from None


def copy_to_memory(db: sqlite3.Connection) -> sqlite3.Connection:
    """Return a private, writable copy of a database."""
    copy = _open(":memory:")
    try:
        db.backup(copy)
    except BaseException:
        copy.close()
        raise
    return copy


def _open(address: str) -> sqlite3.Connection:
    db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA temp_store = MEMORY")
    return db


def _share(path: Path) -> sqlite3.Connection:
    """Open the database under SQLite's locks, inside one read transaction.

    A reader that cannot write to `-shm` may fail to begin a transaction during another's commit.
    So there is only this one, which `connect` tries again.
    """
    db = _open(f"{path.as_uri()}?mode=ro")
    try:
        db.execute("BEGIN")
        db.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    except BaseException:
        db.close()
        raise
    return db


def _copy_if_unchanged(path: Path) -> sqlite3.Connection | None:
    """Copy the database without locks. None if it was written to meanwhile: the copy may be torn."""
    files = path, path.with_name(f"{path.name}-wal")
    before = [_stamp(file) for file in files]
    time.sleep(_TICK_SECONDS)  # so that any later write gives the file another time
    try:
        copy = _copy(path, has_wal=bool(before[1])) if before[0] else _open(":memory:")
    except sqlite3.Error:
        if [_stamp(file) for file in files] == before:
            raise
        return None
    if [_stamp(file) for file in files] != before:
        copy.close()
        return None
    copy.execute("PRAGMA query_only = ON")
    return copy


def _copy(path: Path, *, has_wal: bool) -> sqlite3.Connection:
    # An immutable database's WAL is ignored. In exclusive mode SQLite reads it without `-shm`.
    how = "vfs=unix-none" if has_wal else "immutable=1"
    with closing(_open(f"{path.as_uri()}?mode=ro&{how}")) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        return copy_to_memory(db)


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
